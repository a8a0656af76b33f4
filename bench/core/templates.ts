// The peak memory of `start` with a large template, as the fleet grows.
import { join } from "node:path";
import { directoryOf, rollout } from "../../test/support/rollout.js";
import { mbInStatus } from "../memory.js";
import { figure, printTable } from "../table.js";

// Not resourceUsage(): its peak starts at the size of the parent process.
const PRINTS_PEAK = `import { readFileSync } from "node:fs";
process.on("exit", () => console.error(readFileSync("/proc/self/status", "utf8")))`;
const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(PRINTS_PEAK)}` };

const templateOf = (expression: string) => ({
  "hashroll.layout.yaml": "files: [{ match: a.txt, template: true }]",
  "a.txt": `\${{ ${expression} }}\n${"#".repeat(100_000)}`,
});
const SIDES = {
  "No template": { "a.txt": "#".repeat(100_000) },
  "Reads the hostname label": templateOf('node.labels["kubernetes.io/hostname"]'),
  "Makes each node a kind of its own": templateOf('node.name.split("-")[1]'),
};

async function peakMb(files: Record<string, string>, size: number): Promise<number> {
  const items = Array.from({ length: size }, (_, index) => ({
    kind: "Node",
    metadata: { name: `node-${index}`, labels: { "kubernetes.io/hostname": `node-${index}` } },
  }));
  const home = directoryOf({ "fleet.json": JSON.stringify({ kind: "List", items }) });
  const store = ["--dir", join(home, "store")];
  await rollout(["init", ...store]);
  const start = ["start", directoryOf(files), "--fleet", join(home, "fleet.json"), ...store];
  const { code, stderr } = await rollout(start, { env });
  if (code !== 0) throw new Error(stderr);
  return mbInStatus(stderr, "VmHWM");
}

export async function templates(): Promise<void> {
  const rows = [];
  for (const [name, files] of Object.entries(SIDES))
    rows.push([name, figure(await peakMb(files, 5000)), figure(await peakMb(files, 50_000))]);
  printTable("Templates", ["The file", "5,000 nodes, MB", "50,000 nodes, MB"], rows);
}
