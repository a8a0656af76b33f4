// The page's frame times in Chromium with 50,000 nodes, against a page that does nothing.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { advance, connect, start, VERSION } from "../engine/index.js";
import { attemptId } from "../engine/record/record.js";
import { load } from "../engine/store/target.js";
import { launchBrowser, startServing } from "../test/support/browser.js";
import { tempDir } from "../test/support/processes.js";
import { filesOf } from "../test/support/rollout.js";
import { select } from "../engine/bucket/index.js";
import { figure, printMachine, printTable } from "./table.js";

const [NODES, FRAMES, salt] = [50_000, 900, 7];
const names = Array.from({ length: NODES }, (_, index) => `node-${index}`);
const dir = tempDir();
const fleet = join(dir, "fleet.csv");
writeFileSync(fleet, `name,zone\n${names.map((name, index) => `${name},zone-${index % 3}\n`).join("")}`);
const target = await connect({ dir });
await start(target, filesOf({ a: "1" }), { salt });
await advance(target, { to: 25 });
const { record } = await load(target);

function reportOf(node: string, state = "ready") {
  const side = select(node, { salt, percent: 25 });
  const { revision } = record.meta[side] ?? {};
  const report = {
    format: 1,
    node,
    state,
    side,
    attempt: attemptId(record),
    revision,
    version: VERSION,
    everyMs: 3.6e6,
  };
  writeFileSync(join(dir, "reports", target.ref.name, `${node}.json`), JSON.stringify(report));
}
mkdirSync(join(dir, "reports", target.ref.name), { recursive: true });
for (const name of names) reportOf(name);

printMachine();
const [server, browser] = await Promise.all([
  startServing(["dashboard", "--dir", dir, "--fleet", fleet]),
  launchBrowser(),
]);
const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });

/** The time between frames, while `each` runs once in every one. */
async function frames(label: string, each: string): Promise<string[]> {
  const times = await page.evaluate<number[]>(`(async () => {
    const [times, slider, map] = [[], document.querySelector("[type=range]"), document.querySelector("canvas + canvas")];
    for (let frame = 0, last = await new Promise(requestAnimationFrame); frame < ${FRAMES}; frame++) {
      ${each};
      const now = await new Promise(requestAnimationFrame);
      times.push(now - last);
      last = now;
    }
    return times.sort((a, b) => a - b);
  })()`);
  return [label, ...[0.5, 0.95, 1].map((share) => figure(times[Math.floor(share * (FRAMES - 1))] ?? NaN))];
}

const rows = [await frames("An empty page", "")];
await page.goto(server.url);
await page.getByText("on new").waitFor({ timeout: 120_000 });
const slide = `slider.value = frame % 100; slider.dispatchEvent(new Event("input"))`;
rows.push(await frames("Dragging the slider", slide));
rows.push(
  await frames(
    "Pointing at nodes",
    `map.dispatchEvent(new PointerEvent("pointermove", { clientX: 300 + frame, clientY: 350 }))`,
  ),
);
let changed = 0;
const changing = setInterval(() => reportOf(names[(changed += 97) % NODES] ?? "", "unhealthy"), 100);
rows.push(await frames("Dragging, while reports change", slide));
clearInterval(changing);
printTable("The dashboard at 50,000 nodes", ["While", "Median frame, ms", "95th percentile", "Slowest"], rows);
await Promise.all([browser.close(), server.stop()]);
