// How often the workload gate is right, over seeded rollouts. Only the cluster is simulated.
// `npm run bench:workload -- harmful` runs one part.
import { runParts } from "./parts.js";
import { figure, printTable, verdict } from "./table.js";
import type { Harm, Shape } from "./workload/busy-cluster.js";
import { rollOut } from "./workload/rollout.js";

const USUAL: Shape = { nodes: 100, podsPerNode: 30, noise: 1 };
const SMALL: Shape = { nodes: 5, podsPerNode: 10, noise: 1 };
const HARMS: readonly Harm[] = ["rejected", "evicted", "unready", "crashing"];

const describe = ({ nodes, podsPerNode, noise }: Shape) =>
  `${nodes} nodes of ${podsPerNode} pods${noise === 1 ? "" : `, ${noise} times the mishaps`}`;

/** The percentage of rollouts that were stopped by each of these stages. */
function stoppedBy(stages: readonly number[], rollouts: number, shape: Shape, harm: Harm): number[] {
  const stops = Array.from({ length: rollouts }, (_, seed) => rollOut(seed, shape, harm).stoppedIn);
  return stages.map((stage) => (100 * stops.filter((stop) => stop <= stage).length) / rollouts);
}

function harmless(): void {
  const runs = [
    [USUAL, 2000],
    [SMALL, 1000],
    [{ ...USUAL, noise: 5 }, 200],
  ] as const;
  const rows = runs.map(([shape, rollouts]) => {
    const [stopped = NaN] = stoppedBy([5], rollouts, shape, "none");
    const target = shape === USUAL ? verdict("at most 0.1%", stopped <= 0.1) : "";
    return [describe(shape), figure(rollouts), `${figure(stopped)}%`, target];
  });
  printTable("Harmless rollouts", ["Cluster", "Rollouts", "Stopped", "Target"], rows);
}

function harmful(): void {
  const rows = [USUAL, SMALL].flatMap((shape) =>
    HARMS.map((harm) => {
      const stopped = stoppedBy([1, 2, 5], 300, shape, harm);
      const target = shape === USUAL ? verdict("99% by the second", (stopped[1] ?? 0) >= 99) : "";
      return [describe(shape), harm, ...stopped.map((percent) => `${figure(percent)}%`), target];
    }),
  );
  const header = ["Cluster", "One pod in five is", "First stage", "By the second", "In all", "Target"];
  printTable("Harmful rollouts stopped, of 300 each", header, rows);
}

await runParts({ harmful, harmless });
