// npm run test:machines [-- [--kubernetes 1.32] [--containerd 2.1] SCENARIO...]
// Rollouts on emulated machines with real pods. Prints the table of harm.
import { spawnSync } from "node:child_process";
import { parseArgs } from "node:util";
import { printMachine, printTable } from "../../bench/table.js";
import { insideNamespaces, NAMESPACES_SCRIPT } from "../support/namespaces.js";
import { AGENTS } from "./agents.js";
import { CONTROL_PLANE } from "./control-plane.js";
import { DRAINING } from "./draining.js";
import { HARMFUL } from "./harmful.js";
import { HARMLESS } from "./harmless.js";
import { JOINING } from "./joining.js";
import { NEW_PODS } from "./new-pods.js";
import { log, LOG } from "./observer.js";
import { POWER_CUT } from "./power-cut.js";
import { Rig } from "./rig.js";
import type { Result, Scenario } from "./scenario.js";
import { buildDebianRoot, buildImage, whatIsMissing } from "./supplies.js";
import { TUTORIAL } from "./tutorial.js";
import { WHOLE_NODE } from "./whole-node.js";

const ALL = [
  TUTORIAL,
  ...HARMFUL,
  ...NEW_PODS,
  ...HARMLESS,
  ...AGENTS,
  ...JOINING,
  ...POWER_CUT,
  ...WHOLE_NODE,
  ...DRAINING,
  CONTROL_PLANE,
];
/** The rig cannot go back from agents on the hosts to a DaemonSet. */
const hostsLast = (scenarios: readonly Scenario[]) =>
  ["none", "DaemonSet", "host"].flatMap((kind) => scenarios.filter(({ agents }) => agents === kind));
const COLUMNS = ["Scenario", "Candidate", "Nodes reached", "Pods lost", "Time to rollback", "Verdict"];

const OWN_ARGUMENTS = [...process.execArgv, ...process.argv.slice(1)];

const seconds = (ms: number) => `${Math.round(ms / 1000)} s`;

function say(message: string): void {
  console.error(`${seconds(performance.now()).padStart(6)}  ${message}`);
}

function rowOf({ name, settings, meanwhile }: Scenario, result: Result): string[] {
  const shown = `\`${settings.replaceAll("\n", "`, `")}\``;
  const candidate = meanwhile ? `${shown}; ${meanwhile}` : shown;
  const rollback = result.rollbackMs === undefined ? "" : seconds(result.rollbackMs);
  return [`\`${name}\``, candidate, String(result.nodesReached), String(result.podsLost), rollback, result.verdict];
}

/** A scenario that throws has failed, and the others still run. */
function asResult(error: Error): Result {
  return {
    nodesReached: NaN,
    podsLost: NaN,
    rollbackMs: undefined,
    verdict: error.message,
    failures: ["it runs to its end"],
  };
}

async function runScenarios(scenarios: readonly Scenario[]): Promise<number> {
  const rows: string[][] = [];
  const failures: string[] = [];
  try {
    say(`Booting two machines. What happens in the cluster goes to ${LOG}.`);
    const rig = await Rig.start();
    for (const scenario of scenarios) {
      if (scenario.agents !== "none") {
        await rig.useAgents(scenario.agents);
        await rig.restoreHealth();
      }
      say(`${scenario.name}: ${scenario.settings}`);
      log(`=== ${scenario.name}`);
      const result = await scenario.run(rig).catch(asResult);
      say(`${result.failures.length === 0 ? "ok" : `FAILED (${result.failures.join("; ")})`}: ${result.verdict}`);
      rows.push(rowOf(scenario, result));
      log(`Row: ${rows.at(-1).join(" | ")}`);
      failures.push(...result.failures.map((expectation) => `${scenario.name}: expected that ${expectation}.`));
    }
  } catch (error) {
    failures.push(`Stopped after ${rows.length} of ${scenarios.length} scenarios: ${(error as Error).stack}`);
  }
  printMachine();
  printTable("Harm", COLUMNS, rows);
  for (const failure of failures) console.error(failure);
  return failures.length === 0 ? 0 : 1;
}

/** Fetches and builds everything, then runs this program again where nothing can reach outside or outlive it. */
function prepareAndEnterNamespaces(): number {
  const missing = whatIsMissing();
  if (missing) {
    console.error(missing);
    return 2;
  }
  buildDebianRoot();
  buildImage();
  return spawnSync(NAMESPACES_SCRIPT, [process.execPath, ...OWN_ARGUMENTS], { stdio: "inherit" }).status ?? 1;
}

async function main(): Promise<number> {
  const options = { kubernetes: { type: "string" }, containerd: { type: "string" } } as const;
  const { values, positionals: names } = parseArgs({ options, allowPositionals: true });
  const known = ALL.map(({ name }) => name);
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    console.error(`There is no scenario ${JSON.stringify(unknown)}. These exist: ${known.join(", ")}.`);
    return 2;
  }
  // The programs are chosen as the tests' support loads, so other versions need a new process.
  const { TEST_KUBERNETES, TEST_CONTAINERD } = process.env;
  const { kubernetes = TEST_KUBERNETES, containerd = TEST_CONTAINERD } = values;
  if (kubernetes !== TEST_KUBERNETES || containerd !== TEST_CONTAINERD) {
    const env = { ...process.env, TEST_KUBERNETES: kubernetes, TEST_CONTAINERD: containerd };
    return spawnSync(process.execPath, OWN_ARGUMENTS, { stdio: "inherit", env }).status ?? 1;
  }
  if (!insideNamespaces()) return prepareAndEnterNamespaces();
  const named = names.flatMap((name) => ALL.filter((scenario) => scenario.name === name));
  return runScenarios(hostsLast(names.length === 0 ? ALL : named));
}

// Leaving the process namespace ends the machines and the control plane.
process.exit(await main());
