import { expect, test } from "vitest";
import { Renewal } from "../../engine/store/renewal.js";
import { Random } from "../simulation/random.js";
import { VirtualTime } from "../simulation/virtual-time.js";

const MINUTE = 60_000;
const IDLE = { isIdle: () => true, renewMs: 15 * MINUTE, relistMs: 120 * MINUTE };

/** Each time that one of `count` watches was ended, and why. A bookmark comes every minute until `bookmarksUntilMs`. */
async function endings(pace, forMs: number, { count = 1, bookmarksUntilMs = 0 } = {}) {
  const time = new VirtualTime();
  const clock = time.clock(new Random(1).next);
  const ended = [];
  for (let index = 0; index < count; index++) {
    const renewal = new Renewal(clock, pace);
    const open = (due) => {
      if (due === "relist") renewal.postponeRelist();
      renewal.timeStream((next) => (ended.push({ due: next, atMs: time.nowMs }), open(next)));
    };
    open("relist");
    for (let atMs = MINUTE; atMs <= bookmarksUntilMs; atMs += MINUTE) time.after(atMs, () => renewal.heard("bookmark"));
  }
  await time.run(time.sleep(forMs));
  return ended;
}

const countOf = (ended, due) => ended.filter((each) => each.due === due).length;

test("a silent stream is renewed within 150 s, and one with bookmarks is left alone", async () => {
  const ended = await endings({ relistMs: 60 * MINUTE }, 13 * MINUTE, { count: 50, bookmarksUntilMs: 10 * MINUTE });
  expect(ended.slice(0, 50).every(({ atMs }) => atMs > 11 * MINUTE && atMs <= 12.5 * MINUTE)).toBe(true);
  expect(countOf(ended, "renew")).toBe(50);
});

test("in two hours an idle watch is listed once, and renewed seven times if it gets no bookmarks", async () => {
  const silent = await endings({ idle: IDLE }, 120 * MINUTE);
  expect([countOf(silent, "relist"), countOf(silent, "renew")]).toEqual([1, 7]);
  const marked = await endings({ idle: IDLE }, 120 * MINUTE, { bookmarksUntilMs: 120 * MINUTE });
  expect([countOf(marked, "relist"), countOf(marked, "renew")]).toEqual([1, 0]);
});

test("an idle watch whose bookmarks stop is renewed within 150 s too", async () => {
  const pace = { idle: { ...IDLE, relistMs: Infinity } };
  expect(await endings(pace, 12.5 * MINUTE, { count: 50, bookmarksUntilMs: 10 * MINUTE })).toHaveLength(50);
});

test("idle watches that fell silent together are renewed evenly", async () => {
  const ended = await endings({ idle: IDLE }, 30 * MINUTE, { count: 900 });
  const perMinute = Array.from({ length: 30 }, (_, at) => ended.filter(({ atMs }) => Math.floor(atMs / MINUTE) === at));
  expect(Math.max(...perMinute.map(({ length }) => length))).toBeLessThan(1.5 * 60);
});

test("a watch that may not idle is renewed at once when silent, but is listed no more often", async () => {
  const pace = { idle: { ...IDLE, isIdle: () => false } };
  expect((await endings(pace, 2.5 * MINUTE)).length).toBeGreaterThan(0);
  expect(await endings(pace, 120 * MINUTE, { bookmarksUntilMs: 120 * MINUTE })).toMatchObject([{ due: "relist" }]);
});

test("a relist interval that was asked for holds while idle", async () => {
  const ended = await endings({ relistMs: MINUTE, idle: { ...IDLE, relistMs: undefined } }, 10 * MINUTE);
  expect(countOf(ended, "relist")).toBeGreaterThanOrEqual(10);
});
