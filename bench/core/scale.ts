import { Fleet } from "../../engine/bucket/index.js";
import { bytesInUse } from "./heap.js";
import { measure } from "./measure.js";
import { asLines, cloudNames } from "./names.js";
import { figure, printTable, verdict } from "./table.js";

const SIZES = [100_000, 1_000_000, 10_000_000];
const ROUNDS = 5;
const percent = 25;

/** The mean over several fleets, so that other changes in the heap count for little. */
function bytesPerNode(lines: Uint8Array): number {
  const before = bytesInUse();
  const fleets = Array.from({ length: 5 }, () => Fleet.fromBytes(lines));
  return (bytesInUse() - before) / fleets.reduce((sum, { size }) => sum + size, 0);
}

export function acrossSizes(): void {
  const all = cloudNames(Math.max(...SIZES));
  const fleets = SIZES.map((nodes) => {
    const names = all.slice(0, nodes);
    const lines = asLines(names);
    const fleet = Fleet.from(names);
    const passes = Math.ceil(2_000_000 / nodes);
    const entries = [
      { nodes, passes, job: () => Fleet.from(names).size },
      { nodes, passes, job: () => Fleet.fromBytes(lines).size },
      { nodes, passes: passes * 5, job: (salt: number) => fleet.count({ salt, percent }) },
    ];
    return { nodes, entries, bytes: bytesPerNode(lines) };
  });
  const times = measure(
    fleets.flatMap(({ entries }) => entries),
    ROUNDS,
  );
  printTable(
    "At any size",
    ["Names", "`from`, ns a node", "`fromBytes`, ns a node", "`count`, ns a node", "Bytes a node", "Target"],
    fleets.map(({ nodes, entries, bytes }) => [
      figure(nodes),
      ...entries.map((entry) => figure(times.get(entry) ?? NaN)),
      figure(bytes),
      verdict("16 bytes", bytes <= 16),
    ]),
  );
}
