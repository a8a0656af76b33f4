import { expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { inWorld, MINUTE } from "./world.js";

const ALL_STAGES = ["init 0", "start 0", ...[1, 5, 25, 50, 100].map((to) => `advance ${to}`), "promote 0"];
const controlPlane = (index) => (index < 3 ? { "node-role.kubernetes.io/control-plane": "" } : {});
const most = (sets) => Math.max(...sets.map((set) => set.length));

test("a good config bakes at each stage, with a tenth of the fleet and one control-plane node in flight", () =>
  inWorld({ labels: controlPlane }, async (world) => {
    await world.start();
    expect((await world.run()).ending).toBe("promoted");
    expect(await world.events()).toEqual(ALL_STAGES);
    expect(world.time.nowMs).toBeGreaterThan(50 * MINUTE);
    expect([world.reached(), most(world.inFlight)]).toEqual([100, 10]);
    expect(most(world.inFlight.map((set) => set.filter((name) => /^node-[012]$/.test(name))))).toBe(1);
  }));

test("a stage that would select nobody is raised until it selects one", () =>
  inWorld({ size: 3, onNew: () => "fail" }, async (world) => {
    await world.start({}, { salt: 7 });
    const { ending, status } = await world.run();
    expect([ending, status.percent, world.reached()]).toEqual(["rolled-back", 0, 1]);
    expect(status.reason.message).toMatch(/failed on node-\d: it crashed/);
  }));

test("two drivers take each stage once, and a later driver keeps the bake clock", () =>
  inWorld({}, async (world) => {
    await world.start();
    const stop = new AbortController();
    const first = world.run({ signal: stop.signal });
    await world.untilBaking(5);
    await world.sleep(8 * MINUTE);
    stop.abort();
    expect(await first).toMatchObject({ ending: "interrupted", status: { percent: 5, phase: "progressing" } });
    const both = Promise.all([world.run(), world.run()]);
    await world.sleep(MINUTE);
    expect((await world.status()).percent).toBe(5);
    await world.sleep(1.5 * MINUTE);
    expect((await world.status()).percent).toBeGreaterThan(5);
    expect((await both).map(({ ending }) => ending)).toEqual(["promoted", "promoted"]);
    expect(await world.events()).toEqual(ALL_STAGES);
  }));

test.for([
  ["pause", "paused", 5],
  ["rollback", "rolled-back", 0],
])("a person's %s stands, and ends every driver", ([verb, ending, percent]) =>
  inWorld({}, async (world) => {
    await world.start();
    const both = Promise.all([world.run(), world.run()]);
    await world.untilBaking(5);
    await engine[verb](world.target);
    expect(await both).toMatchObject([{ ending }, { ending }]);
    expect((await world.status()).percent).toBe(percent);
  }),
);

test("a stage that needs approval pauses until a person resumes", () =>
  inWorld({}, async (world) => {
    await world.start({ stages: [5, { to: 50, approve: true }] });
    expect(await world.run()).toMatchObject({ ending: "paused", status: { percent: 5, reason: { code: "approval" } } });
    await engine.resume(world.target);
    expect((await world.run()).ending).toBe("promoted");
  }));

test("the percentage rises only inside a window, in its time zone, and waiting for one is no timeout", () =>
  inWorld({ size: 5 }, async (world) => {
    await world.start({ windows: ["Mon-Fri 09:00-17:00"], timeZone: "Europe/Berlin", stages: [100] });
    await expect(engine.advance(world.target)).rejects.toMatchObject({ code: "window" });
    expect((await world.run()).ending).toBe("promoted");
    const { events } = await engine.history(world.target);
    expect(events.find(({ action }) => action === "advance").at).toMatch(/^2030-01-07T08:00/);
  }));

test("advance, a paced rollback and a replacement all keep to the record's pace", () =>
  inWorld({}, async (world) => {
    await world.start({ maxInFlight: 4 });
    await engine.advance(world.target, { to: 50, wait: true });
    expect((await world.status()).actual).toMatchObject({ updated: 100, runningNew: 50 });
    await engine.rollback(world.target, { to: 25, paced: true });
    await world.sleep(MINUTE);
    await expect(world.start({}, {}, "newer")).rejects.toMatchObject({ code: "in-progress" });
    expect(await world.start({}, { replace: true }, "newer")).toMatchObject({ percent: 0, phase: "progressing" });
    await world.sleep(MINUTE);
    expect([world.onSide("old").length, most(world.inFlight)]).toEqual([100, 4]);
  }));

test("advance and promote refuse over a failed node, name it, and write nothing", () =>
  inWorld({ onNew: () => "fail" }, async (world) => {
    await world.start();
    await engine.advance(world.target, { to: 5 });
    await world.sleep(MINUTE);
    const before = await world.store.get(world.target.ref);
    const refusal = { kind: "refused", message: expect.stringMatching(/node-\d+.*it crashed/) };
    await expect(engine.advance(world.target, { to: 25 })).rejects.toMatchObject(refusal);
    expect(await world.store.get(world.target.ref)).toBe(before);
    await engine.advance(world.target, { to: 100, force: true });
    await expect(engine.promote(world.target)).rejects.toMatchObject(refusal);
  }));

test("an advance that is waiting does not replay its write over a rollback", () =>
  inWorld({}, async (world) => {
    await world.start({ maxInFlight: 2 });
    const waiting = engine.advance(world.target, { to: 50, wait: true }).catch((error) => error);
    await world.sleep(MINUTE);
    await engine.rollback(world.target);
    expect((await waiting).kind).toBe("failed");
    expect(await world.status()).toMatchObject({ percent: 0, phase: "rolled-back" });
  }));
