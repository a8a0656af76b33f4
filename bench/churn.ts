// How rollouts end on an autoscaled cluster. The driver and its gates are real, and the cluster is simulated.
// `npm run bench:churn -- --size 50 --rate 0.1 --runs 300` runs a part of it.
import { parseArgs } from "node:util";
import { rollOut, type Harm, type Outcome } from "../test/simulation/churn/rollout.js";
import { figure, printTable, verdict } from "./table.js";

const TARGET_RATE = 0.1;
/** If none of 3,000 is rolled back, the true share is below 0.1% with 95% confidence. Of 300, below 1%. */
const RUNS = 3000;
const HARMFUL_SHARE = 0.1;

const many = { type: "string", multiple: true } as const;
const { values } = parseArgs({ options: { size: many, rate: many, runs: { type: "string" } } });
const sizes = values.size?.map(Number) ?? [5, 50, 500];
const rates = values.rate?.map(Number) ?? [TARGET_RATE, 0.5];

async function outcomesOf(count: number, size: number, rate: number, harm: Harm): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  for (let seed = 0; seed < count; seed++) outcomes.push(await rollOut(seed, { size, rate }, harm));
  return outcomes;
}

const shareOf = (outcomes: readonly Outcome[], holds: (outcome: Outcome) => boolean) =>
  outcomes.filter(holds).length / outcomes.length;
const isPromoted = ({ ending }: Outcome) => ending === "promoted";

/** A row: what is counted, of which rollouts, and the target if there is one. */
function row(what: string, outcomes: readonly Outcome[], holds: (outcome: Outcome) => boolean, most?: number) {
  const share = shareOf(outcomes, holds);
  const percent = outcomes.length > 0 ? ` (${figure(100 * share)}%)` : "";
  const count = `${outcomes.filter(holds).length} of ${outcomes.length}${percent}`;
  return [
    what,
    count,
    most === undefined ? "" : verdict(most === 0 ? "none" : `at most ${most * 100}%`, share <= most),
  ];
}

async function measure(size: number, rate: number): Promise<void> {
  const runs = Number(values.runs ?? (rate === TARGET_RATE ? RUNS : RUNS / 10));
  const harmless = await outcomesOf(runs, size, rate, "none");
  const killing = await outcomesOf(runs * HARMFUL_SHARE, size, rate, "kills the machine");
  const barring = await outcomesOf(runs * HARMFUL_SHARE, size, rate, "stops nodes joining");
  const all = [...harmless, ...killing, ...barring];
  const target = (most: number) => (rate === TARGET_RATE ? most : undefined);
  const passesSecond = (outcome: Outcome) => isPromoted(outcome) || outcome.stages > 2;
  const met = barring.filter(({ bootedOnCandidate }) => bootedOnCandidate > 0);
  printTable(
    `${size} nodes, ${rate * 100}% of them replaced each hour`,
    ["Rollouts", "Count", "Target"],
    [
      row("Harmless, and rolled back", harmless, ({ ending }) => ending === "rolled-back", target(0.001)),
      row(
        "Harmless, and paused",
        harmless,
        (each) => !isPromoted(each) && each.ending !== "rolled-back",
        size >= 50 ? target(0.01) : undefined,
      ),
      row("Kill the machine, and pass the second stage", killing, passesSecond, target(0.01)),
      row("Kill the machine, and promoted", killing, isPromoted, target(0)),
      row("Stop nodes joining, and pass the second stage", barring, passesSecond, target(0.01)),
      row("Stop nodes joining, and promoted", barring, isPromoted, target(0)),
      row("The same, of those in which a node booted on the candidate", met, isPromoted),
      row("More nodes in service on it than the first stage has", all, ({ exceeded }) => exceeded.inService, target(0)),
      row("The same, with canaries that are being removed", all, ({ exceeded }) => exceeded.withLeaving),
    ],
  );
}

for (const rate of rates) for (const size of sizes) await measure(size, rate);
