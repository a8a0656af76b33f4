import { expect, test } from "vitest";
import { Random } from "./random.js";
import { VirtualTime } from "./virtual-time.js";

test("timers fire by time, then in the order they were set, and never once cancelled", async () => {
  const time = new VirtualTime();
  const random = new Random(1);
  const timers = Array.from({ length: 500 }, (_, id) => ({ id, ms: random.between(0, 50), kept: random.chance(0.7) }));
  const fired = [];
  for (const timer of timers) {
    const cancel = time.after(timer.ms, () => fired.push({ ...timer, ms: time.nowMs }));
    if (!timer.kept) cancel();
  }
  await time.run(time.sleep(60));
  expect(fired).toEqual(timers.filter(({ kept }) => kept).toSorted((a, b) => a.ms - b.ms));
});

test("a chain of promises ends before time moves", async () => {
  const time = new VirtualTime();
  time.after(2, () => undefined);
  const chain = async () => {
    await time.sleep(1);
    for (let link = 0; link < 1000; link++) await Promise.resolve();
    return time.nowMs;
  };
  expect(await time.run(chain())).toBe(1);
});

test("an abort ends a sleep, and work that can never end is an error", async () => {
  const time = new VirtualTime();
  const stop = new AbortController();
  time.after(5, () => stop.abort());
  await time.run(time.sleep(Infinity, stop.signal));
  expect(time.nowMs).toBe(5);
  await expect(time.run(time.sleep(Infinity))).rejects.toThrow("Nothing is left to happen");
});
