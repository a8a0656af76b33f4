import { expect, test } from "vitest";
import { workdir } from "./workdir.js";

const rows = (count, zoneOf, first = 0) =>
  Array.from(
    { length: count },
    (_, at) => `node-${first + at},${zoneOf(at)},${first + at < 3 ? "control-plane" : ""}\n`,
  ).join("");
const FLEET = `name,zone,role\n${rows(300, (at) => `zone-${at % 3}`)}`;

test("plan lays out every stage by zone and role, with canaries, the diff and the time", async () => {
  const { json, run } = workdir({ "fleet.csv": FLEET });
  await json("init old");
  await json("start new --fleet fleet.csv");
  const { stages, canaries, changing, expectedMs, warnings } = await json("plan --fleet fleet.csv");
  expect(warnings).toEqual([]);
  expect(stages.map(({ controlPlane }) => controlPlane).toSorted()).toEqual([0, 0, 1, 1, 1]);
  const taken = {};
  for (const { percent, zones } of stages) {
    for (const zone of ["zone-0", "zone-1", "zone-2"])
      expect(Math.abs((taken[zone] = (taken[zone] ?? 0) + (zones[zone] ?? 0)) - percent)).toBeLessThanOrEqual(2);
  }
  expect(canaries).toEqual(changing.slice(0, stages[0].nodes));
  expect(expectedMs).toBeGreaterThan(50 * 60_000);
  expect((await run("plan --fleet fleet.csv")).stdout).toMatch(
    /zone-2 +Control plane[^]*First canaries: node-[^]*\+workers: 2/,
  );
});

test("plan warns when the fleet has drifted out of balance since start", async () => {
  const { json } = workdir({ "fleet.csv": FLEET });
  await json("start new --fleet fleet.csv");
  const { changing } = await json("plan --to 25 --fleet fleet.csv");
  const { salt } = await json("status");
  const moved = workdir({
    "fleet.csv": `name,zone,role\n${rows(300, (at) => (changing.includes(`node-${at}`) ? "a" : "b"))}`,
  });
  await moved.json(`start new --salt ${salt}`);
  expect((await moved.json("plan --fleet fleet.csv")).warnings.join()).toContain("drifted since start");
});

test("by reference, the record that each write sends stays near 1 KB whatever the config's size", async () => {
  const { json, text } = workdir({ "large/a.txt": "x".repeat(900_000) });
  await json("init old");
  await json("start large --by-reference");
  for (const to of [1, 5, 25, 50]) await json(`advance --to ${to}`);
  expect(text().length).toBeLessThan(1300);
});

test("--approve keeps each stage's own bake, whatever the standing bake is", async () => {
  const { json } = workdir({ "fleet.csv": FLEET, "slow.yaml": "{ bake: 1m, stages: [{ to: 25%, bake: 10m }, 50] }" });
  await json("init old --strategy slow.yaml");
  await json("start new --approve 100");
  expect((await json("plan --fleet fleet.csv")).stages).toMatchObject([
    { bakeMs: 600_000, approve: false },
    { bakeMs: 60_000, approve: false },
    { bakeMs: 60_000, approve: true },
  ]);
});
