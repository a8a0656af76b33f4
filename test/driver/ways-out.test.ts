// No way out of trouble makes it worse, and taking one twice is the same as taking it once.
import { expect, test } from "vitest";
import { unavailable } from "../../engine/base/errors.js";
import * as engine from "../../engine/index.js";
import { filesOf } from "../support/rollout.js";
import { inWorld, MINUTE } from "./world.js";

const everything = (world) => [...world.store.configMaps.items.values()];

/** A gate fails at 100% and begins a paced rollback, and then its driver is stopped. */
function inPacedRollback(story) {
  return inWorld({ size: 8 }, async (world) => {
    await world.start({ stages: [100], maxInFlight: 2, pacedRollback: true });
    const stop = new AbortController();
    const gates = [{ name: "mine", judge: () => ({ outcome: "fail", reason: "Too slow." }) }];
    await world.run({ gates, signal: stop.signal, onStatus: ({ reason }) => reason && stop.abort() });
    expect(await world.status()).toMatchObject({ phase: "paused", nodes: { new: 6 } });
    await story(world);
  });
}

test("a dry run of a rollback does not finish one that was interrupted", () =>
  inPacedRollback(async (world) => {
    const before = everything(world);
    for (const to of [undefined, (await world.status()).percent])
      await engine.rollback(world.target, { dryRun: true, to });
    expect(everything(world)).toEqual(before);
  }));

test.for([
  ["resume", {}],
  ["pause", {}],
  ["advance", { to: 100, force: true }],
])("%s does not cancel a paced rollback", ([verb, options]) =>
  inPacedRollback(async (world) => {
    await expect(engine[verb](world.target, options)).rejects.toMatchObject({ code: "rolling-back" });
    expect(await world.run()).toMatchObject({ ending: "rolled-back", status: { percent: 0 } });
  }),
);

test.for([{}, { paced: false }, { to: "2nodes" }, { to: "2nodes", paced: false }])(
  "rollback %j finishes a gate's paced rollback, and keeps its reason",
  (options) =>
    inPacedRollback(async (world) => {
      await engine.rollback(world.target, options);
      const reason = { code: "failed", message: "Gate mine: Too slow." };
      expect(await world.status()).toMatchObject({ phase: "rolled-back", percent: 0, reason });
    }),
);

const replace = (target) => engine.start(target, filesOf({ a: "fix" }), { replace: true });
test.for([
  ["rollback", [], engine.rollback],
  ["rollback --to", [], (target) => engine.rollback(target, { to: "1node" })],
  ["rollback --paced", [], (target) => engine.rollback(target, { paced: true })],
  ["pause", [], engine.pause],
  ["resume", [engine.pause], engine.resume],
  ["retry", [engine.rollback], engine.retry],
  ["start --replace", [], replace],
  ["undo", [engine.promote], engine.undo],
])("%s a second time changes nothing", ([, before, wayOut]) =>
  inWorld({ size: 4 }, async (world) => {
    await world.start();
    await engine.advance(world.target, { to: 100, wait: true });
    for (const verb of before) await verb(world.target);
    expect((await wayOut(world.target)).changed).toBe(true);
    const once = everything(world);
    await world.sleep(1000);
    expect((await wayOut(world.target)).changed).toBe(false);
    expect(everything(world)).toEqual(once);
  }),
);

test("a strategy that this release cannot read does not block a replacement", () =>
  inWorld({ size: 4 }, async (world) => {
    await world.start();
    await engine.advance(world.target, { to: 100, wait: true });
    const configMap = await world.store.get(world.target.ref);
    const json = JSON.stringify({ ...JSON.parse(configMap.data["rollout.json"]), strategy: { later: true } });
    world.store.overwrite({ ...configMap, data: { ...configMap.data, "rollout.json": json } });
    expect(await replace(world.target)).toMatchObject({ percent: 0, phase: "progressing" });
  }));

test("an approval whose write is lost on its way is written again", () =>
  inWorld({ size: 4 }, async (world) => {
    await world.start();
    const { store } = world;
    store.update = async () => {
      delete store.update;
      throw unavailable("unknown-outcome", "No answer.");
    };
    const driven = await world.run({ strategy: { stages: [25, { to: 100, approve: true }] } });
    expect(driven).toMatchObject({ ending: "paused", status: { reason: { code: "approval" } } });
  }));

test("saving a strategy changes only the keys that it names, and a gate that it drops is shown", () =>
  inWorld({ size: 1 }, async (world) => {
    const queries = [{ name: "errors", query: "errors", max: 1 }];
    const save = async (strategy) => {
      const { warnings } = await world.start(strategy, { saveStrategy: true, salt: 1 });
      return { warnings, ...JSON.parse((await world.store.get(world.target.ref)).data["rollout.json"]) };
    };
    await save({ queries });
    expect(await save({ bake: "5m" })).toMatchObject({ standing: { queries, bake: "5m" }, warnings: [] });
    const warnings = ["This strategy drops the gate errors."];
    expect(await save({ queries: [] })).toMatchObject({ standing: { queries: [], bake: "5m" }, warnings });
  }));

const never = { name: "mute", judge: () => new Promise(() => {}) };

test("a gate that never answers does not delay the rollback of a failed node", () =>
  inWorld({ size: 4 }, async (world) => {
    await world.start({ stages: [25] });
    const running = world.run({ gates: [never] });
    await world.untilBaking(25);
    await world.sleep(MINUTE);
    world.onSide("new")[0].fail("it crashed");
    await world.sleep(2000);
    expect((await world.status()).phase).toBe("rolled-back");
    expect((await running).ending).toBe("rolled-back");
  }));

test("nor does it hide another gate's failure", () =>
  inWorld({ size: 4 }, async (world) => {
    await world.start({ stages: [25] });
    const slow = { name: "slow", judge: () => world.sleep(MINUTE).then(() => ({ outcome: "fail", reason: "No." })) };
    const running = world.run({ gates: [never, slow] });
    await world.sleep(2 * MINUTE);
    expect((await world.status()).phase).toBe("rolled-back");
    await running;
  }));

test("alone, it pauses the stage at the deadline, and its question is withdrawn", () =>
  inWorld({ size: 4 }, async (world) => {
    await world.start({ stages: [25], bake: "1m", deadline: "2m" });
    const signals = [];
    const gate = { ...never, judge: (_, signal) => signals.push(signal) && never.judge() };
    const running = world.run({ gates: [gate] });
    await world.sleep(5 * MINUTE);
    expect((await world.status()).reason?.message).toMatch(/deadline passed. Gate mute: It has not answered/);
    await running;
    expect(new Set(signals.map(({ aborted }) => aborted))).toEqual(new Set([true]));
  }));

test("a rollback uncordons a node whose reboot has taken minutes", () =>
  inWorld({ size: 1 }, async ({ store, target, nodes, changeNode, sleep }) => {
    const [[name, node]] = nodes;
    const mark = async (_, drain) => changeNode(name, { drain, cordoned: drain?.cordoned });
    store.drains = { mark, podsOn: async () => [], evict: async () => undefined };
    const report = await store.report(target.ref, name);
    node.loseAgent();
    await store.putReport(target.ref, { ...report, state: "applying", drain: { id: "1", step: "applying" } });
    const at = new Date(store.now()).toISOString();
    await mark(name, { record: "kube-system/kubelet-default", id: "1", step: "drained", at, cordoned: true });

    const rollingBack = engine.rollback(target);
    await sleep(3 * MINUTE);
    await store.putReport(target.ref, report);
    await rollingBack;
    expect(store.nodeObjects.items.get(name)).toMatchObject({ drain: undefined, cordoned: undefined });
  }));

test("a skip outlasts a second start of the same files, until they have reached a node", () =>
  inWorld({ size: 3 }, async (world) => {
    await world.start();
    await engine.skip(world.target, "node-1");
    await world.start({}, { replace: true, salt: 1 });
    expect((await world.status()).actual.skipped).toBe(1);
    await engine.advance(world.target, { to: 100, wait: true });
    await world.start({}, { replace: true, salt: 1 });
    expect((await world.status()).actual.skipped).toBe(0);
  }));
