// When agents report, and whom a stage waits for.
import { expect, test } from "vitest";
import { renderStatus } from "../../cli/render/status.js";
import * as engine from "../../engine/index.js";
import { inWorld, MINUTE } from "./world.js";

const IDLE = { size: 200, idleReportEveryMs: 10 * MINUTE };

/** Every report from now on. */
function hear({ store, target }) {
  const heard = [];
  const sink = { replace() {}, put: (report) => heard.push(report) };
  void store.watchReports(target.ref, sink, new AbortController().signal);
  return heard;
}

const busiest = (heard, ms: number) =>
  Math.max(...heard.map((a) => heard.filter((b) => b.heardMs >= a.heardMs && b.heardMs < a.heardMs + ms).length));

test("an idle fleet reports once an interval, evenly, and at once when a node's state changes", () =>
  inWorld(IDLE, async (world) => {
    const heard = hear(world);
    await world.sleep(20 * MINUTE);
    expect(heard).toHaveLength(400);
    expect(busiest(heard, MINUTE)).toBeLessThan(40);
    expect((await world.status()).actual).toMatchObject({ updated: 200, silent: 0 });

    world.nodes.get("node-7").fail("it crashed");
    await world.sleep(500);
    expect((await world.status()).actual).toMatchObject({ updated: 199, unhealthy: 1 });
  }));

test("every node reports once when a candidate starts, and one that waits then costs what an idle fleet does", () =>
  inWorld(IDLE, async (world) => {
    const heard = hear(world);
    await world.start({ stages: [50, { to: 100, approve: true }], bake: "1m" });
    await world.sleep(30_000);
    expect(new Set(heard.map(({ node }) => node)).size).toBe(200);
    expect(busiest(heard, 1000)).toBeLessThan(25);

    async function reportsInAnInterval() {
      heard.length = 0;
      await world.sleep(10 * MINUTE);
      return heard.length;
    }
    expect(await reportsInAnInterval()).toBe(200);
    expect(await world.run()).toMatchObject({ ending: "paused" });
    expect(await reportsInAnInterval()).toBe(200);
    expect((await world.status()).actual).toMatchObject({ updated: 200 });
  }));

test("a rollout takes no more reports for having long bakes, and its promotion takes none", async () => {
  async function reportsBeyondIdle(bake: string) {
    let count;
    await inWorld(IDLE, async (world) => {
      const [heard, beganMs] = [hear(world), world.time.nowMs];
      await world.start({ bake });
      expect(await world.run()).toMatchObject({ ending: "promoted" });
      const { length } = heard;
      await world.sleep(30_000);
      expect(heard.length - length).toBeLessThan(25);
      expect((await world.status()).actual).toMatchObject({ updated: 200 });
      count = heard.length - (200 * (world.time.nowMs - beganMs)) / (10 * MINUTE);
    });
    return count;
  }
  // For each node: the start, applying and ready. Then 1 + 5 + 25 + 50 + 100% of them answer a stage.
  expect(await reportsBeyondIdle("1s")).toBeLessThan(200 * 5);
  expect(await reportsBeyondIdle("5m")).toBeLessThan(200 * 5);
});

test("a candidate that was rolled back leaves the fleet idle", () =>
  inWorld({ ...IDLE, size: 20, onNew: () => "fail" }, async (world) => {
    await world.start();
    await world.run().catch(() => undefined);
    await world.sleep(MINUTE);
    const heard = hear(world);
    await world.sleep(10 * MINUTE);
    expect([(await world.status()).phase, heard.length]).toEqual(["rolled-back", 20]);
  }));

test("a short bake is not made to wait for a round of regular reports", () =>
  inWorld({ size: 100 }, async (world) => {
    // With no kubelets' Leases, reports are all that a stage waits for.
    world.nodes.forEach((node) => (node.kubeletUp = false));
    world.store.heartbeats.items.clear();
    await world.start({ stages: [80, 90], bake: "2s", maxInFlight: "100%" });
    const running = world.run();
    await world.untilBaking(90);
    const beganMs = world.time.nowMs;
    while (!(await world.events()).includes("advance 100")) await world.sleep(100);
    expect(world.time.nowMs - beganMs).toBeLessThan(4000);
    await running;
  }));

/** Drives `world` into the bake of its second stage, and returns a node of the first. */
async function bakeSecondStage(world, strategy = {}) {
  await world.start({ stages: [10, 50], bake: "1m", maxInFlight: "100%", ...strategy });
  const running = world.run().catch((error) => error);
  await world.untilBaking(10);
  const [earlier] = world.onSide("new");
  await world.untilBaking(50);
  return { running, earlier };
}

test.for([undefined, 10 * MINUTE])(
  "an agent that dies late in a bake holds its stage (idle: %s)",
  (idleReportEveryMs) =>
    inWorld({ size: 100, idleReportEveryMs }, async (world) => {
      const { running, earlier } = await bakeSecondStage(world);
      await world.sleep(55_000);
      earlier.die();
      // With no kubelet's Lease to run out, only the missing answer can show it.
      world.store.heartbeats.remove(earlier.name);
      await world.sleep(2 * MINUTE);
      expect((await world.status()).problems).toMatchObject([{ node: earlier.name, state: "silent" }]);
      await running;
      expect(await world.events()).not.toContain("advance 100");
    }),
);

test("an agent that dies and is tolerated stays silent in the next stage, and the candidate gets through", () =>
  inWorld(IDLE, async (world) => {
    const { running, earlier } = await bakeSecondStage(world, { maxMissing: 1 });
    earlier.die();
    world.store.heartbeats.remove(earlier.name);
    await world.untilBaking(100);
    expect((await world.status()).actual).toMatchObject({ silent: 1 });
    expect(await running).toMatchObject({ ending: "promoted" });
  }));

test("a kubelet that dies under an idle agent fails its stage in mid-bake, though a lost machine would be tolerated", () =>
  inWorld({ size: 100, idleReportEveryMs: 60 * MINUTE }, async (world) => {
    const { running, earlier } = await bakeSecondStage(world, { bake: "5m", maxMissing: 1 });
    const diedMs = world.time.nowMs;
    earlier.kubeletUp = false;
    expect(await running).toMatchObject({ ending: "rolled-back" });
    expect(world.time.nowMs - diedMs).toBeLessThan(2 * MINUTE);
  }));

test.for([
  ["every agent", "paused", () => true],
  ["the agents on the candidate", "rolled-back", ({ side }) => side === "new"],
] as const)("when %s can no longer report, the stage ends %s", ([, ending, isHit]) =>
  inWorld(IDLE, async (world) => {
    const { running } = await bakeSecondStage(world, { deadline: "3m" });
    const { store, nodes } = world;
    const putReport = store.putReport.bind(store);
    store.putReport = async (ref, report) => void (isHit(nodes.get(report.node)) || (await putReport(ref, report)));
    expect(await running).toMatchObject({ ending });
  }),
);

test("a stage that waited for an approval asks its nodes again", () =>
  inWorld(IDLE, async (world) => {
    await world.start({ stages: [10, { to: 50, approve: true }], bake: "1m" });
    await world.run();
    const [dead] = world.onSide("new");
    dead.die();
    world.store.heartbeats.remove(dead.name);
    await engine.resume(world.target);
    await world.run().catch(() => undefined);
    expect(await world.events()).not.toContain("advance 50");
  }));

test("status says how old its knowledge is", () =>
  inWorld(IDLE, async (world) => {
    await world.sleep(20 * MINUTE);
    const line = renderStatus(await world.status()).find((each) => JSON.stringify(each).includes("Actual"));
    expect(JSON.stringify(line)).toMatch(/200 updated.*the oldest report is (9|10) minutes old/);
  }));
