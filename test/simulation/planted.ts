// Bugs that the simulation must catch. Each wraps exported functions of the engine, so it holds however they are written.
// A wrapper is copied into the bundle as text, so it can use nothing from outside itself.
import { join } from "node:path";
import type { Plugin } from "esbuild";

const ENGINE = join(import.meta.dirname, "../../engine");

/**
 * For each bug: the check that must fail, where to look, and by `file#export` a function from the real export to its
 * stand-in. Where to look is a path of the exhaustive check, or the seed to search from. That seed only saves time: if
 * it no longer catches the bug, a later one will.
 */
export const PLANTED = {
  "an agent trusts any old side": [
    "harmless",
    22,
    {
      "agent/choice#choose": (real) => (state, snapshot, node) => real({ ...state, seen: undefined }, snapshot, node),
      "agent/reading#accept": (real) => (state, offer) =>
        real(offer.old ? { ...state, seen: undefined } : state, offer),
    },
  ],
  "a rollback goes to an old side that passed no stage": [
    "harmless",
    130,
    {
      "agent/choice#remember": (real) => (before, take) => {
        const state = real(before, take);
        return { ...state, seen: { ...state.seen, untrusted: undefined } };
      },
    },
  ],
  "the files that last ran well do not move on with a promotion": [
    "harmless",
    0,
    {
      "agent/choice#remember": (real) => (state, take) => ({ ...real(state, take), good: state.good }),
      "agent/fallback#closeJournal": (real) => (before, side, proven) => {
        const ranAlready = before.running?.revision === side.revision;
        const state = real(before, side, proven && !ranAlready);
        return { ...state, running: { ...state.running, proven } };
      },
    },
  ],
  "a node that lost its state does not know the candidate's files": [
    "whole",
    15,
    { "agent/joining#joined": (real) => (machine, offer) => real(machine, offer, new Map()) },
  ],
  "another target is taken for the last one": [
    "whole",
    52,
    { "agent/retarget#retarget": (real) => (state, target) => real(state, target, undefined) },
  ],
  "going back needs room on the disk": ["whole", 175, { "agent/fallback#journalBack": () => (journal) => journal }],
  "a file is renamed before it is synced": [
    "whole",
    0,
    {
      "agent/disk#prepare":
        (real) =>
        (disk, ...rest) =>
          real({ ...disk, sync: async () => {} }, ...rest),
    },
  ],
  "a probe that recovers is forgotten": [
    "flapping",
    55,
    {
      "agent/checking#healthChecked":
        (real) =>
        (...args) => ({ ...real(...args), lapsesMs: [] }),
    },
  ],
  "resume cancels a rollback": [
    "rollback",
    "rolling back, resume",
    {
      "record/holds#resume": (real) => (record, stamp) =>
        record.state.name === "rolling-back" ? { ...record, state: { name: "progressing" } } : real(record, stamp),
    },
  ],
  "a second rollback goes further than the first": [
    "twice",
    102,
    {
      "driver/going-back#beginRollback": (real) => (record, rollback, stamp) =>
        real(record, record.cutoff === rollback.goal ? { ...rollback, goal: 0 } : rollback, stamp),
    },
  ],
  "a second revert goes back again": [
    "twice",
    6,
    {
      "operations/revert#revert": (real) => async (target, options) => {
        const { data } = (await target.store.get(target.ref)) ?? {};
        const revision = /"ancestors":\["(\w+)/.exec(data?.["rollout.json"])?.[1];
        return real(target, { ...options, revision });
      },
    },
  ],
  "a driver writes over whatever is there": [
    "rollback",
    20,
    {
      "store/write#writeOnce": (real) => async (target, stale, change) =>
        real(target, (await target.store.get(target.ref)) ?? stale, change),
    },
  ],
  "a stage does not ask its nodes after the bake": [
    "evidence",
    1,
    { "gates/fleet-gates#askedAfterBake": () => (look) => new Date(look.nowMs).toISOString() },
  ],
  "a canary that vanishes is only replaced": [
    "canaries",
    8,
    {
      "health/vanished#countVanished": () => () => undefined,
      "gates/fleet-gates#vanishedAllowed": () => () => Infinity,
    },
  ],
  "nodes in flight take no room": [
    "pacing",
    10,
    {
      "driver/slicer#sliceOfStage":
        (real) =>
        (record, goal, health, ...rest) =>
          real(record, goal, { ...health, new: [] }, ...rest),
    },
  ],
  "a revert deletes a node's own file, of which a side had a copy": [
    "whole",
    "promoted, revert --now",
    {
      "agent/fallback#closeJournal":
        (real) =>
        (state, ...rest) =>
          real({ ...state, originals: state.originals.filter(({ name }) => name !== "main") }, ...rest),
    },
  ],
  "a pause and a resume send a cluster ahead of its wave": [
    "held",
    "waiting for its wave, pause, resume",
    {
      "record/holds#resume": (real) => (record, stamp) =>
        real({ ...record, holds: { ...record.holds, wave: undefined } }, stamp),
    },
  ],
  "a first sync from Git restarts a candidate that was patched to 0%": [
    "held",
    "patched by hand, sync the old side",
    {
      "record/transitions#amend": (real) => (record, changes) =>
        real(changes.source ? { ...record, holds: { ...record.holds, patch: undefined } } : record, changes),
    },
  ],
  "uninstall turns back a revert that was killed": [
    "revert",
    "reverting, uninstall",
    { "record/purpose#isReverting": () => () => false },
  ],
  "a way out succeeds with a Node still cordoned": [
    "done",
    "draining for a rollback, freeze, rollback",
    {
      "driver/rest#isAtRest": (real) => (facts, rest) =>
        (facts.record.cutoff === 0 && [...facts.health.clusterNodes.values()].some(({ cordoned }) => cordoned)) ||
        real(facts, rest),
      "operations/endings#requireBack": () => () => undefined,
    },
  ],
  "a service that recovers slowly is given the bad config again": [
    "bad",
    277,
    {
      "agent/cause#causeOf":
        (real) =>
        (...args) =>
          real(...args) === "revert" ? "rollback" : real(...args),
    },
  ],
  "a revert renders a template with today's labels": [
    "labels",
    6,
    {
      "agent/choice#remember": (real) => (before, take) => {
        const state = real(before, take);
        return { ...state, seen: { ...state.seen, earlier: [] } };
      },
    },
  ],
  "each record has a budget of its own": [
    "budget",
    9,
    {
      "driver/drain/plan#planDrains": (real) => (facts) => {
        const own = [...facts.nodes].filter(([, { drain }]) => !drain || drain.record === facts.ref);
        return real({ ...facts, nodes: new Map(own) });
      },
      "driver/drain/plan#hasPlace": (real) => (node, out, facts) =>
        real(
          node,
          out.filter(({ drain }) => drain?.record === facts.ref),
          facts,
        ),
    },
  ],
};

/**
 * Gives every importer of a wrapped file the stand-in of the bug that the variable BUG names, so that one bundle serves
 * for them all. A missing file or export fails the build.
 */
export function plant(bugs: Partial<typeof PLANTED>): Plugin {
  const wrappers = Object.entries(bugs).flatMap(([bug, [, , byExport]]) =>
    Object.entries(byExport).map(([key, wrap]) => {
      const [file, name] = key.split("#");
      return { path: join(ENGINE, `${file}.ts`), name, choice: `${JSON.stringify(bug)}: ${wrap}` };
    }),
  );
  const wrappersIn = (file: string) => wrappers.filter(({ path }) => path === file);
  function standIn(path: string, name: string): string {
    const choices = wrappersIn(path).flatMap((each) => (each.name === name ? each.choice : []));
    return `
      import { ${name} as real_${name} } from ${JSON.stringify(path)};
      export const ${name} = ({ ${choices} })[process.env.BUG]?.(real_${name}) ?? real_${name};`;
  }
  return {
    name: "plant",
    setup({ onResolve, onLoad }) {
      if (wrappers.length === 0) return;
      onResolve({ filter: /^\..*\.js$/ }, ({ path, resolveDir }) => {
        const real = join(resolveDir, path.replace(/\.js$/, ".ts"));
        return wrappersIn(real).length > 0 ? { path: real, namespace: "planted" } : undefined;
      });
      onLoad({ filter: /./, namespace: "planted" }, ({ path }) => {
        const standIns = [...new Set(wrappersIn(path).map(({ name }) => name))].map((name) => standIn(path, name));
        return { contents: `export * from ${JSON.stringify(path)};${standIns.join("")}`, resolveDir: ENGINE };
      });
    },
  };
}
