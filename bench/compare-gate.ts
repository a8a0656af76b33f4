// How often the new-against-old gate is right, over seeded rollouts. Only the metric is simulated.
import { Fleet } from "../engine/bucket/index.js";
import { judgeComparison } from "../engine/gates/metric-gates.js";
import { Random } from "../test/simulation/random.js";
import { figure, printTable, verdict } from "./table.js";

const [ROLLOUTS, NOISE] = [1000, 0.1];
const STAGES = [1, 5, 25, 50, 100];
const NAMES = Array.from({ length: 300 }, (_, index) => `node-${index}`);
const FLEET = Fleet.from(NAMES);

/** The stage at which the gate stops a config that makes the metric `regression` worse; Infinity if it does not. */
function stoppedAt(seed: number, regression: number): number {
  const random = new Random(seed);
  const normal = () => Math.sqrt(-2 * Math.log(1 - random.next())) * Math.cos(2 * Math.PI * random.next());
  const salt = random.between(0, 2 ** 32 - 1);
  // Noise is drawn afresh for each look, the worst case for false alarms.
  const measure = (sides?: Uint8Array) =>
    NAMES.map((node, index) => ({
      labels: { node },
      value: 100 * (1 + NOISE * normal()) * (sides?.[index] ? 1 + regression : 1),
    }));
  const stops = (percent: number) => {
    const sides = FLEET.select({ salt, percent });
    const nodes = { new: NAMES.filter((_, at) => sides[at]), old: NAMES.filter((_, at) => !sides[at]) };
    const { outcome } = judgeComparison({ name: "latency", query: "" }, nodes, measure(sides), measure());
    return outcome === "fail" || outcome === "pause";
  };
  return STAGES.find(stops) ?? Infinity;
}

const rows = [0, 0.05, 0.1, 0.2].map((regression) => {
  const stages = Array.from({ length: ROLLOUTS }, (_, seed) => stoppedAt(seed, regression));
  const by = (percent: number) => (100 * stages.filter((stage) => stage <= percent).length) / ROLLOUTS;
  const target =
    regression === 0
      ? verdict("at most 1%", by(100) <= 1)
      : regression === 0.2
        ? verdict("95% by the 25% stage", by(25) >= 95)
        : "";
  return [`${100 * regression}%`, ...[1, 5, 25, 100].map((percent) => `${figure(by(percent))}%`), target];
});
printTable("Rollouts stopped", ["Regression", "At 1%", "By 5%", "By 25%", "In all", "Target"], rows);
