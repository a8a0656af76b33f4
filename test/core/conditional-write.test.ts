import { expect, test } from "vitest";
import { unavailable } from "../../engine/base/errors.js";
import * as engine from "../../engine/index.js";
import { writerFor } from "../../engine/store/writer.js";
import { MemoryStore } from "../simulation/memory-store.js";
import { EPOCH_MS } from "./fleet.js";

const ref = { namespace: "default", name: "app" };
const clock = { elapsedMs: () => 0, sleep: async () => {}, after: () => () => {}, random: () => 0.5 };
const files = (text: string) => new Map([["a", Buffer.from(text)]]);
const actions = async (target) => (await engine.history(target)).events.slice(2).map(({ action }) => action);

/** A candidate at 0%. `fates` says what becomes of each later write of the record; those after them just land. */
async function recordWith(fates: string[], strategy = {}) {
  const store = new MemoryStore(() => EPOCH_MS, { withNodes: true });
  const target = { store, ref, clock, actor: "us" };
  await engine.init(target, files("old"));
  await engine.start(target, files("new"), { strategy });
  const update = store.update.bind(store);
  const rival = { ...target, actor: "rival", store: Object.create(store, { update: { value: update } }) };
  store.update = async (configMap) => {
    const fate = configMap.metadata.name === ref.name ? fates.shift() : undefined;
    if (fate === "rival pauses") await engine.pause(rival);
    if (fate === "rival replaces") await engine.start(rival, files("newer"));
    if (fate === "rival touches") store.overwrite(await store.get(ref));
    if (fate === "forbidden") throw unavailable("forbidden", "No.");
    if (fate === "answer lost") await update(configMap);
    if (fate?.endsWith("lost")) throw unavailable("unknown-outcome", "No answer.");
    return update(configMap);
  };
  return target;
}

test.for([
  [[], "written", ["advance"]],
  [["rival touches", "rival touches"], "written", ["advance"]],
  [["answer lost"], "written", ["advance"]],
  [["request lost"], "written", ["advance"]],
  [["request lost", "answer lost"], "written", ["advance"]],
  [["rival pauses"], "paused", ["pause"]],
  [["rival replaces"], "superseded", ["start"]],
  [["forbidden"], "forbidden", []],
  [Array(4).fill("request lost"), "unknown-outcome", []],
  [Array(60).fill("rival touches"), "contended", []],
])("an advance whose writes meet case %#: %j", async ([fates, outcome, logged]) => {
  const target = await recordWith([...fates]);
  const result = await engine.advance(target, { to: 25 }).catch((error) => error);
  expect([result.code ?? "written", await actions(target)]).toEqual([outcome, logged]);
});

test("a dry run's store refuses every write", async () => {
  const { store } = writerFor(await recordWith([]), { dryRun: true });
  const configMap = await store.get(ref);
  const writes = [store.create, store.update, store.remove, store.putReport, store.nodes.assign];
  for (const write of writes) await expect(write(configMap)).rejects.toThrow("A dry run tried to write.");
});

test("a dry run of each verb says what it would do, and leaves the store as it was", async () => {
  const target = await recordWith([]);
  await engine.advance(target, { to: 100 });
  const before = [...target.store.configMaps.items.values()];
  const dry = { dryRun: true };
  const results = [
    await engine.init({ ...target, ref: { ...ref, name: "other" } }, files("x"), dry),
    await engine.start(target, files("newer"), { ...dry, replace: true, byReference: true }),
    await engine.pause(target, dry),
    await engine.rollback(target, dry),
    await engine.promote(target, dry),
  ];
  expect(results).toMatchObject(results.map(() => ({ changed: true, dryRun: true })));
  expect([...target.store.configMaps.items.values()]).toEqual(before);
});
