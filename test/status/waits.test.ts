import { expect, test } from "vitest";
import { format } from "../../cli/render/lines.js";
import { renderStatus } from "../../cli/render/status.js";
import * as engine from "../../engine/index.js";
import { mergeFailures } from "../../engine/record/failure.js";
import { nextOpeningMs, readWindow } from "../../engine/record/window.js";
import { inWorld, MINUTE } from "../driver/world.js";

const kinds = ({ waits }: engine.Status) => waits.map(({ kind }) => kind);
const screen = (status: engine.Status) =>
  renderStatus(status)
    .map((line) => format(line, false))
    .join("\n");

/** Starts a driver, and returns a function that stops it. */
function drive(world, more = {}) {
  const stop = new AbortController();
  const running = world.run({ ...more, signal: stop.signal });
  return () => (stop.abort(), running);
}

test.for([
  ["Mon-Fri 09:00-17:00", "UTC", "2030-01-07T10:00:30Z", "2030-01-07T10:00:30Z"],
  ["Mon-Fri 09:00-17:00", "UTC", "2030-01-07T08:59:30Z", "2030-01-07T09:00:00Z"],
  ["Mon-Fri 09:00-17:00", "UTC", "2030-01-11T17:00:00Z", "2030-01-14T09:00:00Z"],
  ["Sat 22:00-06:00", "Asia/Kolkata", "2030-01-07T00:00:00Z", "2030-01-12T16:30:00Z"],
  // The clocks go forward on 31 March, which has no 02:15, and back on 27 October.
  ["Mon 09:00-09:10", "Europe/Berlin", "2030-03-29T12:00:00Z", "2030-04-01T07:00:00Z"],
  ["Sun 02:15-02:45", "Europe/Berlin", "2030-03-29T12:00:00Z", "2030-04-07T00:15:00Z"],
  ["Mon 09:00-09:10", "Europe/Berlin", "2030-10-25T12:00:00Z", "2030-10-28T08:00:00Z"],
])("%s in %s, seen from %s, is open at %s", ([window, zone, from, opens]) => {
  expect(new Date(nextOpeningMs([readWindow(window)], zone, Date.parse(from)))).toEqual(new Date(opens));
});

test("status says that the window is closed and when it opens, with or without a driver", () =>
  inWorld({ size: 2 }, async (world) => {
    await world.start({ windows: ["Tue 09:00-17:00"] });
    expect(kinds(await world.status())).toEqual(["driver", "window"]);
    const stop = drive(world);
    await world.sleep(2 * MINUTE);
    expect((await world.status()).waits).toMatchObject([{ kind: "window", until: "2030-01-08T09:00:00.000Z" }]);
    expect(screen(await world.status())).toMatch(/Waiting .*Tue 09:00-17:00.* Until 2030-01-08 09:00:00 UTC, in 1d 8h/);
    await stop();
  }));

test("a gate that waits is named, and the rollout pauses at the time that status gave", () =>
  inWorld({ size: 2 }, async (world) => {
    await world.start({ stages: [50], bake: "1m", deadline: "3m" });
    const running = world.run({ gates: [{ name: "slo", judge: () => ({ outcome: "wait", reason: "No data." }) }] });
    await world.untilBaking(50);
    await world.sleep(10_000);
    expect(kinds(await world.status())).toEqual(["bake"]);
    await world.sleep(MINUTE);
    const { waits } = await world.status();
    expect(waits).toMatchObject([{ kind: "gates", message: "Gate slo: No data." }]);
    const { status } = await running;
    expect(status.lastEvent).toMatchObject({ action: "pause", at: waits[0].until });
    expect(kinds(status)).toEqual(["resume"]);

    await world.sleep(1000);
    await engine.resume(world.target);
    expect(kinds(await world.status())).toEqual(["driver"]);
  }));

test("a driver is alive all through a long bake, and is missed within a minute of its end", () =>
  inWorld({ size: 2 }, async (world) => {
    await world.start({ stages: [50], bake: "1h" });
    const stop = drive(world);
    await world.untilBaking(50);
    for (let look = 0; look < 30; look++) {
      await world.sleep(7000);
      expect((await world.status()).driver).toMatchObject({ alive: true });
    }
    await stop();
    await world.sleep(MINUTE);
    expect(kinds(await world.status())).toEqual(["driver", "bake"]);
    expect(screen(await world.status())).toMatch(/Driver +stopped, last heard 1m.*\nWaiting No driver is running/);
  }));

const STATES: Record<string, [(world) => Promise<unknown>, string[]]> = {
  progressing: [async () => undefined, ["pause", "rollback"]],
  paused: [({ target }) => engine.pause(target), ["resume", "rollback"]],
  "rolled back": [({ target }) => engine.rollback(target), ["retry"]],
  "rolled back a part of the way": [({ target }) => engine.rollback(target, { to: 50 }), ["resume", "rollback"]],
  frozen: [({ target }) => engine.freeze(target), ["rollback", "unfreeze"]],
  promoted: [({ target }) => engine.promote(target, { force: true }), []],
};

test.for(Object.keys(STATES))("each action that status gives works on a record that is %s", (state) =>
  inWorld({ size: 2 }, async (world) => {
    const [reach, expected] = STATES[state];
    await world.start();
    await engine.advance(world.target, { to: 100, wait: true });
    await reach(world);
    const { actions } = await world.status();
    expect(actions).toEqual(expected);
    for (const action of actions)
      expect(await engine[action](world.target, { dryRun: true })).toMatchObject({ changed: true });
  }),
);

test("a history that is full of failures drops earlier attempts first, and then stays as it is", () => {
  const failuresOf = (attempt: string, count: number) =>
    Array.from({ length: count }, (_, index) => ({
      ...{ attempt, node: `node-${index}`, at: "2030-01-07T00:00:00Z", reason: null },
      message: "é".repeat(1000),
    }));
  const kept = mergeFailures(failuresOf("1", 100), failuresOf("2", 150));
  expect(kept.filter(({ attempt }) => attempt === "2")).toHaveLength(150);
  expect(kept.length).toBeLessThan(250);

  const full = mergeFailures(kept, failuresOf("2", 5000));
  expect(full[0]).toMatchObject({ attempt: "2", node: "node-0" });
  expect(Buffer.byteLength(JSON.stringify(full))).toBeLessThan(engine.LIMITS.keptFailureBytes + 1000);
  expect(mergeFailures(full, failuresOf("2", 5000))).toEqual(full);
});

test("after a rollback, status says which side the updated nodes run", () =>
  inWorld({ size: 3 }, async (world) => {
    await world.start();
    await engine.advance(world.target, { to: 100, force: true });
    await world.sleep(MINUTE);
    await engine.rollback(world.target);
    await world.sleep(MINUTE);
    expect(screen(await world.status())).toMatch(/^Actual +3 updated \(3 on the old side, 0 on the new\)$/m);
  }));
