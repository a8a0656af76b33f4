// Any sequence of commands, against a model small enough to check by eye.
import fc from "fast-check";
import { expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { select } from "../../engine/bucket/index.js";
import { tempDir } from "../support/processes.js";
import { filesOf } from "../support/rollout.js";

const fleet = Array.from({ length: 40 }, (_, index) => ({ name: `node-${index}`, labels: {} }));
const config = (name) => filesOf({ "app.conf": name });
const REFUSED = Symbol("refused");
const begin = (state, candidate) => ({ ...state, candidate, percent: 0, phase: "progressing" });

/** Each gives the next state, or REFUSED. */
const MODEL = {
  start: (state, { name, replace }) =>
    (state.percent > 0 && !replace) || name === state.old ? REFUSED : begin(state, name),
  advance(state, { to }) {
    if (!state.candidate || to < state.percent) return REFUSED;
    if (to === state.percent) return state;
    return state.phase === "progressing" ? { ...state, percent: to } : REFUSED;
  },
  rollback(state, { to }) {
    if (to > state.percent) return REFUSED;
    if (!state.candidate || (to > 0 && to === state.percent)) return state;
    return { ...state, percent: to, phase: to === 0 ? "rolled-back" : "paused" };
  },
  pause: (state) => (["progressing", "paused"].includes(state.phase) ? { ...state, phase: "paused" } : REFUSED),
  resume: (state) => (["progressing", "paused"].includes(state.phase) ? { ...state, phase: "progressing" } : REFUSED),
  retry: (state) => (state.candidate && state.percent === 0 ? begin(state, state.candidate) : REFUSED),
  promote: (state) =>
    state.percent === 100 && state.phase === "progressing"
      ? { old: state.candidate, previous: state.old, percent: 0, phase: "stable" }
      : REFUSED,
  undo: (state, { replace }) => (state.previous ? MODEL.start(state, { name: state.previous, replace }) : REFUSED),
};

const anyCommand = fc.record({
  verb: fc.constantFrom(...Object.keys(MODEL), "advance", "advance", "promote", "start"),
  name: fc.constantFrom("a", "b", "c"),
  to: fc.constantFrom(0, 5, 25, 100, 100),
  salt: fc.nat(),
  replace: fc.boolean(),
  byReference: fc.constantFrom(undefined, true, false),
  dryRun: fc.constantFrom(false, false, false, true),
});

test("commands do what the model says, and a refusal or a dry run writes nothing", { timeout: 120_000 }, async () => {
  const done = new Set();
  const property = fc.asyncProperty(fc.array(anyCommand, { maxLength: 40, size: "max" }), async (commands) => {
    const target = await engine.connect({ dir: tempDir("model"), fleet });
    await engine.init(target, config("a"));
    let [state, selected] = [{ old: "a", percent: 0, phase: "stable" }, []];

    for (const { verb, name, ...options } of commands) {
      const expected = MODEL[verb](state, { name, ...options });
      const before = await target.store.get(target.ref);
      const running = verb === "start" ? engine.start(target, config(name), options) : engine[verb](target, options);
      const result = await running.catch((error) => error);
      expect(result.kind, `${verb}: ${result.message}`).toBe(expected === REFUSED ? "refused" : undefined);
      if (expected === REFUSED || options.dryRun) {
        expect(await target.store.get(target.ref)).toEqual(before);
        continue;
      }
      state = expected;
      done.add(verb);
      const status = await engine.status(target);
      const now = fleet.filter((node) => select(node.name, status) === "new");
      expect(status).toMatchObject({
        phase: state.phase,
        percent: state.percent,
        old: { revision: engine.revisionOf(config(state.old)) },
        new: state.candidate ? { revision: engine.revisionOf(config(state.candidate)) } : null,
        nodes: { total: 40, new: now.length, old: 40 - now.length },
      });
      const changing = fleet.filter((node) => now.includes(node) !== selected.includes(node));
      expect(result.moved).toBe(verb === "promote" ? 0 : changing.length);
      selected = now;
    }
  });
  await fc.assert(property, { numRuns: 60 });
  expect([...done].sort()).toEqual(Object.keys(MODEL).sort());
});
