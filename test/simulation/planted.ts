// Bugs that the simulation must catch. Each wraps exported functions of the engine, so it holds however they are written.
// A wrapper is copied into the bundle as text, so it can use nothing from outside itself.
import { join } from "node:path";
import type { Plugin } from "esbuild";

const ENGINE = join(import.meta.dirname, "../../engine");

/**
 * For each bug: the check that must fail, the seed to search from, and by `file#export` a function from the real export
 * to its stand-in. The seed is the first that caught the bug, and only saves time: if it no longer does, a later one will.
 */
export const PLANTED = {
  "an agent trusts any old side": [
    "harmless",
    2,
    {
      "agent/choice#choose": (real) => (state, snapshot, node) => real({ ...state, seen: undefined }, snapshot, node),
      "agent/reading#accept": (real) => (state, offer) =>
        real(offer.old ? { ...state, seen: undefined } : state, offer),
    },
  ],
  "a rollback goes to an old side that passed no stage": [
    "harmless",
    142,
    {
      "agent/choice#remember": (real) => (before, take) => {
        const state = real(before, take);
        return { ...state, seen: { ...state.seen, untrusted: undefined } };
      },
    },
  ],
  "the files that last ran well do not move on with a promotion": [
    "harmless",
    62,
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
    194,
    { "agent/joining#joined": (real) => (machine, offer) => real(machine, offer, new Map()) },
  ],
  "another target is taken for the last one": [
    "whole",
    30,
    { "agent/retarget#retarget": (real) => (state, target) => real(state, target, undefined) },
  ],
  "going back needs room on the disk": ["whole", 193, { "agent/fallback#journalBack": () => (journal) => journal }],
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
    7,
    {
      "agent/checking#healthChecked":
        (real) =>
        (...args) => ({ ...real(...args), lapsesMs: [] }),
    },
  ],
  "resume cancels a rollback": [
    "rollback",
    46,
    {
      "record/transitions#resume": (real) => (record, stamp) =>
        real({ ...record, meta: { ...record.meta, retreat: undefined } }, stamp),
    },
  ],
  "a second rollback goes further than the first": [
    "twice",
    51,
    {
      "driver/going-back#beginRollback": (real) => (record, rollback, stamp) =>
        real(record, record.cutoff === rollback.goal ? { ...rollback, goal: 0 } : rollback, stamp),
    },
  ],
  "a second revert goes back again": [
    "twice",
    0,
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
    8,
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
    87,
    {
      "health/vanished#countVanished": () => () => undefined,
      "gates/fleet-gates#vanishedAllowed": () => () => Infinity,
    },
  ],
  "nodes in flight take no room": [
    "pacing",
    9,
    { "driver/pacing#flightOf": (real) => (unsettled, limit) => ({ ...real(unsettled, limit), room: limit }) },
  ],
};

/** Gives every importer of a wrapped file the stand-in. A missing file or export fails the build. */
export function plant(wrappers: Record<string, unknown>): Plugin {
  const byPath = new Map(
    Object.entries(wrappers).map(([key, wrap]) => {
      const [file, name] = key.split("#");
      return [join(ENGINE, `${file}.ts`), { name, wrap }];
    }),
  );
  return {
    name: "plant",
    setup({ onResolve, onLoad }) {
      onResolve({ filter: /^\..*\.js$/ }, ({ path, resolveDir }) => {
        const real = join(resolveDir, path.replace(/\.js$/, ".ts"));
        return byPath.has(real) ? { path: real, namespace: "planted" } : undefined;
      });
      onLoad({ filter: /./, namespace: "planted" }, ({ path }) => {
        const { name, wrap } = byPath.get(path);
        const contents = `
          export * from ${JSON.stringify(path)};
          import { ${name} as unplanted } from ${JSON.stringify(path)};
          export const ${name} = (${wrap})(unplanted);`;
        return { contents, resolveDir: ENGINE };
      });
    },
  };
}
