import { Fleet } from "../../engine/bucket/index.js";
import { bytesInUse } from "./heap.js";
import { measure } from "./measure.js";
import { asLines, cloudNames } from "./names.js";
import { figure, printTable, verdict } from "../table.js";

const SIZES = [100_000, 1_000_000, 10_000_000];
const ROUNDS = 5;
const percent = 25;

/** The mean over several fleets, so that other changes in the heap count for little. */
function bytesPerNode(lines: Uint8Array): number {
  const before = bytesInUse();
  const fleets = Array.from({ length: 5 }, () => Fleet.fromBytes(lines));
  return (bytesInUse() - before) / fleets.reduce((sum, { size }) => sum + size, 0);
}

/** A sample covers as many nodes at every size. */
const passesFor = (nodes: number) => Math.max(...SIZES) / nodes;

function fromStrings(nodes: number): { lines: Uint8Array; times: number[] } {
  const names = cloudNames(nodes);
  const entry = { nodes, passes: passesFor(nodes), job: () => Fleet.from(names).size };
  return { times: [...measure([entry], ROUNDS).values()], lines: asLines(names) };
}

/** The heap holds only what each call's user would have: one size of fleet, and no strings beside its bytes. */
function costsAt(nodes: number): { nodes: number; times: number[]; bytes: number } {
  const { lines, times } = fromStrings(nodes);
  const fleet = Fleet.fromBytes(lines);
  const entries = [
    { nodes, passes: passesFor(nodes), job: () => Fleet.fromBytes(lines).size },
    { nodes, passes: passesFor(nodes) * 10, job: (salt: number) => fleet.count({ salt, percent }) },
  ];
  return { nodes, times: [...times, ...measure(entries, ROUNDS).values()], bytes: bytesPerNode(lines) };
}

export function acrossSizes(): void {
  const costs = SIZES.map(costsAt);
  const growth = costs.at(-1)?.times.map((ns, column) => ns / (costs[0]?.times[column] ?? NaN)) ?? [];
  const target = verdict("1.2x for `from`", (growth[0] ?? NaN) <= 1.2);
  printTable(
    "At any size",
    ["Names", "`from`, ns a node", "`fromBytes`, ns a node", "`count`, ns a node", "Bytes a node", "Target"],
    [
      ...costs.map(({ nodes, times, bytes }) => [
        ...[nodes, ...times, bytes].map(figure),
        verdict("16 bytes", bytes <= 16),
      ]),
      ["Largest against smallest", ...growth.map((times) => `${figure(times)}x`), "", target],
    ],
  );
}
