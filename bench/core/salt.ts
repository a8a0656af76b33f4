import { assessBalance } from "../../engine/fleet/balance.js";
import { CONTROL_PLANE_LABEL, ZONE_LABEL, type FleetNode } from "../../engine/fleet/node.js";
import { chooseSalt } from "../../engine/fleet/salt.js";
import { parseShare } from "../../engine/record/share.js";
import { cloudNames } from "./names.js";
import { figure, printTable, verdict } from "../table.js";

const STAGES = ["1", "5", "25", "50", "100"].map(parseShare);
const FLEETS = [
  { size: 300, searches: 21, bound: 2 },
  { size: 1000, searches: 21, bound: 4 },
  { size: 5000, searches: 21, bound: 8 },
  { size: 50_000, searches: 5 },
  { size: 1_000_000, searches: 3 },
];

function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;
}

function threeZones(size: number): FleetNode[] {
  return cloudNames(size).map((name, index) => ({
    name,
    labels: { [ZONE_LABEL]: `zone-${index % 3}`, ...(index < 3 && { [CONTROL_PLANE_LABEL]: "" }) },
  }));
}

export function saltSearch(): void {
  const rows = FLEETS.map(({ size, searches, bound }) => {
    const nodes = threeZones(size);
    const runs = Array.from({ length: searches }, (_, from) => {
      const start = performance.now();
      const chosen = chooseSalt(nodes, STAGES, [ZONE_LABEL], from);
      return { ...chosen, ms: performance.now() - start };
    });
    const unchosen = Array.from({ length: searches * 5 }, (_, salt) =>
      assessBalance(nodes, salt, STAGES, [ZONE_LABEL]),
    );
    const misses = runs.map(({ worstMiss }) => worstMiss);
    const worst = Math.max(...misses);
    return [
      ...[size, median(unchosen.map(({ worstMiss }) => worstMiss)), median(misses), worst].map(figure),
      ...[median(runs.map(({ tried }) => tried)), median(runs.map(({ ms }) => ms))].map(figure),
      bound ? verdict(`${bound} nodes`, worst <= bound) : "",
    ];
  });
  printTable(
    "Worst miss in any zone at any stage",
    ["Nodes", "Any salt, median", "Chosen, median", "Chosen, worst", "Salts tried", "ms", "Target"],
    rows,
  );
}
