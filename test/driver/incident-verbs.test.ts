// revert, freeze, skip and a new try for one node.
import { describe, expect, test } from "vitest";
import { feedRecord } from "../../engine/controller/desired.js";
import * as engine from "../../engine/index.js";
import { prepareToLeave } from "../../engine/operations/leave.js";
import { filesOf } from "../support/rollout.js";
import { inWorld, MINUTE } from "./world.js";

const revisionOf = (text) => engine.revisionOf(filesOf({ a: text }));
const everything = (world) => [...world.store.configMaps.items.values()];
const running = (world) => [...world.nodes.values()].map(({ runs }) => runs);
const refusal = (work) => work.then(undefined, ({ code }) => code);
const commit = ({ target }, text) =>
  feedRecord(target, { metadata: { name: "desired" }, data: { a: text } }, new AbortController().signal);

async function promote(world, text, ...startOptions) {
  await world.start(...(startOptions.length > 0 ? startOptions : [{}, {}]), text);
  await engine.advance(world.target, { to: 100, now: true, force: true });
  await world.sleep(MINUTE);
  await engine.promote(world.target, { force: true });
  await world.sleep(MINUTE);
}

/** The fleet has gone from "old" to "bad". */
const afterBadPromotion = (options, story) =>
  inWorld({ size: 4, ...options }, async (world) => {
    await promote(world, "bad");
    world.inFlight.length = 0;
    await story(world);
  });

/** Begins a revert, and stops its command once the first slice is out. */
async function interruptRevert({ target }) {
  const stop = new AbortController();
  const onStatus = ({ percent }) => percent > 0 && stop.abort();
  expect(await refusal(engine.revert(target, { signal: stop.signal, onStatus }))).toBe("interrupted");
}

describe("revert", () => {
  test("goes in slices, and waits for no bake, approval, window or gate", () =>
    inWorld({ size: 6 }, async (world) => {
      const queries = [{ name: "errors", query: "errors", max: 1 }];
      const strategy = { stages: [{ to: 50, approve: true }], windows: ["Sun 09:00-10:00"], maxInFlight: 2, queries };
      await promote(world, "bad", strategy, { saveStrategy: true });
      world.inFlight.length = 0;
      const beganMs = world.time.nowMs;
      expect(await engine.revert(world.target)).toMatchObject({ phase: "stable", moved: 6, warnings: [] });
      expect(running(world)).toEqual(Array(6).fill("old"));
      expect(Math.max(...world.inFlight.map(({ length }) => length))).toBe(2);
      expect(world.time.nowMs - beganMs).toBeLessThan(MINUTE);
    }));

  test.for([false, true])("--now is one write, also where by-reference is %s", (byReference) =>
    inWorld({ size: 2 }, async (world) => {
      await promote(world, "bad", {}, { byReference });
      const written = [];
      const update = world.store.update.bind(world.store);
      world.store.update = (configMap) => (written.push(configMap.metadata.name), update(configMap));
      await engine.revert(world.target, { now: true });
      expect(written.filter((name) => name === world.target.ref.name)).toHaveLength(1);
      await world.sleep(MINUTE);
      expect(await world.status()).toMatchObject({ old: { revision: revisionOf("old") }, actual: { updated: 2 } });
    }),
  );

  test.for([{}, { now: true }, { revision: revisionOf("old") }])("%j a second time changes nothing", (options) =>
    afterBadPromotion({}, async (world) => {
      await promote(world, "worse");
      await engine.revert(world.target, options);
      const once = everything(world);
      for (const again of [options, {}, { now: true }])
        expect(await engine.revert(world.target, again)).toMatchObject({ changed: false, moved: 0 });
      expect(everything(world)).toEqual(once);
    }),
  );

  test("--revision goes further back, but only to what was once the old side", () =>
    afterBadPromotion({}, async (world) => {
      await world.start({}, {}, "abandoned");
      await promote(world, "worse");
      expect(await refusal(engine.revert(world.target, { revision: revisionOf("abandoned") }))).toBe("never-promoted");
      await engine.revert(world.target);
      await engine.revert(world.target, { revision: revisionOf("old").slice(0, 8) });
      expect(running(world)).toEqual(Array(4).fill("old"));
      const { revisions } = await engine.history(world.target);
      const bad = revisions.filter((entry) => entry.bad).map(({ revision }) => revision);
      expect(bad).toEqual([revisionOf("bad"), revisionOf("worse")]);
    }));

  test("neither undo nor Git picks what is marked bad, but a person may name it", () =>
    afterBadPromotion({}, async (world) => {
      await engine.revert(world.target);
      expect(await refusal(engine.undo(world.target))).toBe("nothing-to-undo");
      await expect(commit(world, "bad")).rejects.toMatchObject({ kind: "refused" });
      expect(await refusal(world.start({}, { source: "a commit" }, "bad"))).toBe("marked-bad");
      const named = await engine.undo(world.target, { revision: revisionOf("bad") });
      expect(named).toMatchObject({ phase: "progressing", warnings: [expect.stringContaining("reverted as bad")] });
    }));

  test.for([{}, { now: true }])(
    "one that was interrupted is finished by revert %j, and no node goes twice",
    (options) =>
      afterBadPromotion({}, async (world) => {
        await interruptRevert(world);
        expect(await refusal(commit(world, "fix"))).toBe("reverting");
        await engine.pause(world.target);
        await engine.revert(world.target, options);
        await world.sleep(MINUTE);
        expect([running(world), world.inFlight.length]).toEqual([Array(4).fill("old"), 4]);
      }),
  );

  test("any driver finishes it, and no gate of its own sends the nodes back", () =>
    afterBadPromotion({}, async (world) => {
      await interruptRevert(world);
      const gates = [{ name: "errors", judge: () => ({ outcome: "fail", reason: "Still high." }) }];
      expect(await world.run({ gates })).toMatchObject({ ending: "promoted" });
    }));

  test("a dead node does not keep the others on the bad config, and is not counted", () =>
    afterBadPromotion({}, async (world) => {
      world.nodes.get("node-1").die();
      await world.sleep(5 * MINUTE);
      const { warnings } = await engine.revert(world.target);
      expect(running(world)).toEqual(["old", "bad", "old", "old"]);
      expect(warnings).toEqual([expect.stringContaining("runs on 3 of 4 nodes")]);
    }));

  test("it pauses if the earlier config fails too, and goes on past a node that is skipped", () => {
    let odd;
    return afterBadPromotion({ onNew: (name) => (name === odd ? "fail" : undefined) }, async (world) => {
      const buckets = await Promise.all([...world.nodes.keys()].map((name) => engine.which(world.target, name)));
      odd = buckets.sort((a, b) => a.bucket - b.bucket)[0].node;
      await expect(engine.revert(world.target)).rejects.toThrow(/fails too, on 1 of the 1 node/);
      await engine.skip(world.target, odd);
      await engine.revert(world.target);
      // Even the node that fails on them stays on the earlier files, since the others are marked bad.
      expect(running(world)).toEqual(["old", "old", "old", "old"]);
      expect((await world.status()).problems).toMatchObject([{ node: odd, state: "unhealthy" }]);
    });
  });

  test("with a candidate on nodes it asks which is meant, and a named revision displaces the candidate", () =>
    afterBadPromotion({}, async (world) => {
      await world.start({}, {}, "next");
      await engine.advance(world.target, { to: 100, wait: true });
      for (const now of [false, true]) expect(await refusal(engine.revert(world.target, { now }))).toBe("in-progress");
      await engine.revert(world.target, { revision: revisionOf("old") });
      expect(running(world)).toEqual(Array(4).fill("old"));
    }));

  test("an edit of the bad side does not stop it, and a dry run writes nothing", () =>
    afterBadPromotion({}, async (world) => {
      const configMap = await world.store.get(world.target.ref);
      world.store.overwrite({ ...configMap, data: { ...configMap.data, "old.a": "edited in a panic" } });
      const before = everything(world);
      expect(await engine.revert(world.target, { dryRun: true })).toMatchObject({ changed: true, moved: 4 });
      expect(everything(world)).toEqual(before);
      await engine.revert(world.target);
      expect(running(world)).toEqual(Array(4).fill("old"));
    }));

  test("uninstall finishes one that was interrupted", () =>
    afterBadPromotion({}, async (world) => {
      await interruptRevert(world);
      const settled = await prepareToLeave(world.target, {});
      expect([settled.meta.old.revision, running(world)]).toEqual([revisionOf("old"), Array(4).fill("old")]);
    }));

  test("Git does not undo it by going back to the bad files", () =>
    afterBadPromotion({}, async (world) => {
      await interruptRevert(world);
      await commit(world, "old");
      expect(await refusal(commit(world, "bad"))).toBe("marked-bad");
      expect((await world.status()).phase).toBe("progressing");
    }));

  test("with nothing promoted it refuses", () =>
    inWorld({ size: 1 }, async ({ target }) => expect(await refusal(engine.revert(target))).toBe("nothing-to-revert")));
});

describe("freeze", () => {
  test("with no candidate it stops a person and Git, outlasts a revert, and is safe to type twice", () =>
    afterBadPromotion({}, async (world) => {
      const { target } = world;
      await expect(engine.pause(target)).rejects.toMatchObject({ next: expect.stringContaining("rollout freeze") });
      expect(await engine.freeze(target, { message: "Incident." })).toMatchObject({ frozen: { message: "Incident." } });
      expect(await engine.freeze(target)).toMatchObject({ changed: false });
      expect(await engine.revert(target)).toMatchObject({ old: { revision: revisionOf("old") } });
      for (const begin of [world.start, () => commit(world, "fix")]) expect(await refusal(begin())).toBe("frozen");
      expect(await engine.unfreeze(target)).toMatchObject({ frozen: null, changed: true });
      expect(await engine.unfreeze(target)).toMatchObject({ changed: false });
      await commit(world, "fix");
      expect((await engine.pause(target)).warnings).toEqual([expect.stringContaining("rollout freeze")]);
    }));

  test("it stops a driver and every way up, even by force, and a rollback still works", () =>
    inWorld({ size: 4 }, async (world) => {
      const { target } = world;
      await world.start({ stages: [100] });
      const driving = world.run();
      await world.untilBaking(100);
      await engine.freeze(target);
      expect(await driving).toMatchObject({ ending: "paused", status: { reason: { code: "frozen" } } });
      const before = everything(world);
      for (const verb of [engine.resume, engine.promote])
        expect(await refusal(verb(target, { force: true }))).toBe("frozen");
      expect(await refusal(world.start({}, { replace: true }, "other"))).toBe("frozen");
      expect(everything(world)).toEqual(before);
      await engine.rollback(target, { to: 50 });
      expect(await refusal(engine.advance(target, { to: 100, force: true }))).toBe("frozen");
      await engine.rollback(target);
      expect(await refusal(engine.retry(target))).toBe("frozen");
    }));

  test.for([
    [["freeze", "unfreeze"], "progressing"],
    [["pause", "freeze", "unfreeze"], "paused"],
    [["freeze", "pause", "unfreeze"], "paused"],
    [["freeze", "rollback", "unfreeze"], "rolled-back"],
  ])("%j leaves the rollout %s", ([verbs, phase]) =>
    inWorld({ size: 1 }, async (world) => {
      await world.start();
      for (const verb of verbs) await engine[verb](world.target);
      expect(await world.status()).toMatchObject({ phase, frozen: null });
    }),
  );
});

describe("one odd node", () => {
  const STRATEGY = { stages: ["1node", 100], bake: "1m" };
  /** The canary fails every candidate until it is repaired. */
  function withOddCanary(story) {
    const odd = { name: undefined, isRepaired: false, tries: 0 };
    const onNew = (name) => (name === odd.name && ++odd.tries && !odd.isRepaired ? "fail" : undefined);
    return inWorld({ size: 4, onNew }, async (world) => {
      await world.start(STRATEGY);
      const buckets = await Promise.all([...world.nodes.keys()].map((name) => engine.which(world.target, name)));
      odd.name = buckets.sort((a, b) => a.bucket - b.bucket)[0].node;
      await story(world, odd);
    });
  }

  test("a stage of only a skipped node proves nothing, and the count at the end leaves it out", () =>
    withOddCanary(async (world, odd) => {
      await engine.skip(world.target, odd.name.toUpperCase());
      expect(await engine.skip(world.target, odd.name)).toMatchObject({ changed: false });
      const baking = [];
      const onStatus = ({ driver, actual }) => driver?.activity.startsWith("Baking") && baking.push(actual);
      const { ending, status } = await world.run({ onStatus });
      expect(baking[0]).toMatchObject({ skipped: 1, runningNew: 1 });
      expect([ending, status.actual.runningOld]).toEqual(["promoted", 3]);
    }));

  test("a fleet of only skipped nodes is not promoted", () =>
    inWorld({ size: 1 }, async (world) => {
      await world.start(STRATEGY);
      await engine.skip(world.target, "node-0");
      expect(await world.run()).toMatchObject({ ending: "paused" });
    }));

  test("a skip ends with its attempt, and one given after a rollback is for the next", () =>
    withOddCanary(async (world, odd) => {
      const { target } = world;
      expect(await refusal(engine.skip(target, "no-such-node"))).toBe("unknown-node");
      await engine.skip(target, odd.name);
      await engine.rollback(target);
      await engine.retry(target);
      expect(await world.run()).toMatchObject({ ending: "rolled-back" });
      await engine.skip(target, odd.name);
      await engine.retry(target);
      expect(await world.run()).toMatchObject({ ending: "promoted" });
    }));

  test("a node tries once more for each retry, and its old failure does not end the attempt", () =>
    withOddCanary(async (world, odd) => {
      const { target } = world;
      await engine.advance(target);
      await world.sleep(MINUTE);
      await engine.retryNodes(target, odd.name);
      expect(await engine.retryNodes(target, odd.name)).toMatchObject({ changed: false });
      await world.sleep(5 * MINUTE);
      expect([odd.tries, (await world.status()).actual.failed]).toEqual([2, 1]);
      odd.isRepaired = true;
      await engine.retryNodes(target, odd.name);
      expect((await world.status()).actual.failed).toBe(0);
      expect(await world.run()).toMatchObject({
        ending: "promoted",
        status: { attempt: 1, actual: { runningOld: 4 } },
      });
    }));

  test("a repaired node takes the config that was promoted without it, and no other node moves", () =>
    withOddCanary(async (world, odd) => {
      await engine.skip(world.target, odd.name);
      await world.run();
      await world.sleep(MINUTE);
      world.inFlight.length = 0;
      await engine.retryNodes(world.target, odd.name);
      await world.sleep(MINUTE);
      expect([running(world), world.inFlight]).toEqual([Array(4).fill("new"), [[odd.name]]]);
    }));
});

test("diff takes revisions of the history", () =>
  afterBadPromotion({ size: 1 }, async (world) => {
    await promote(world, "worse");
    const patch = async (options) => (await engine.diff(world.target, options)).files[0].patch;
    expect(await patch({ from: revisionOf("old").slice(0, 6) })).toMatch(/-old[^]*\+worse/);
    expect(await patch({ from: revisionOf("bad"), to: revisionOf("old") })).toMatch(/-bad[^]*\+old/);
    expect(await refusal(patch({ from: "0000" }))).toBe("unknown-revision");
  }));

test.for([
  ["Git's first sync", (world) => commit(world, "old")],
  ["a skip", ({ target }) => engine.skip(target, "node-0")],
  ["a freeze and its end", ({ target }) => engine.freeze(target).then(() => engine.unfreeze(target))],
  ["a new strategy", (world) => world.run({ strategy: { bake: "1s" } })],
])("a percentage that was patched to 0 stays there after %s", ([, write]) =>
  inWorld({ size: 4 }, async (world) => {
    await world.start({}, { auto: true }, "bad");
    await engine.advance(world.target, { to: 50 });
    const configMap = await world.store.get(world.target.ref);
    world.store.overwrite({ ...configMap, data: { ...configMap.data, percent: "0" } });
    await write(world);
    expect(await world.status()).toMatchObject({ phase: "paused", percent: 0, reason: { code: "patched" } });
  }),
);
