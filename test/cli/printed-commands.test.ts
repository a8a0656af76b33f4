// Every command that hashroll prints can be pasted: it parses, and it reaches the record that the printing one did.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { expect, onTestFinished, test } from "vitest";
import { commandsIn, completeCommands } from "../../cli/input/suggested-commands.js";
import { buildProgram } from "../../cli/program.js";
import { newAgent } from "../support/agents.js";
import { startCluster } from "../support/cluster.js";
import { runProcess } from "../support/processes.js";
import { directoryOf, ROLLOUT, rollout, ROOT } from "../support/rollout.js";

/** The texts that an expression in a template may give. Any other value stands as a placeholder. */
function valuesOf(expression: ts.Expression, before: string): string[] {
  if (ts.isConditionalExpression(expression))
    return [expression.whenTrue, expression.whenFalse].flatMap((branch) => valuesOf(branch, before));
  if (ts.isStringLiteral(expression)) return [expression.text];
  return [before.endsWith("--preset ") ? "kubelet" : "VALUE"];
}

function textsOf(node: ts.Node): string[] {
  if (ts.isStringLiteralLike(node)) return [node.text];
  const inside = node.getChildren().flatMap(textsOf);
  if (!ts.isTemplateExpression(node)) return inside;
  let texts = [node.head.text];
  for (const { expression, literal } of node.templateSpans)
    texts = texts.flatMap((text) => valuesOf(expression, text).map((value) => text + value + literal.text));
  return [...texts, ...inside];
}

const SOURCES = ["engine", "cli"].flatMap((folder) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" })
    .filter((path) => /(?<!generated|catalog|completion)\.tsx?$/.test(path))
    .map((path) => join(folder, path)),
);
const TEXTS = SOURCES.flatMap((path) => {
  const source = readFileSync(join(ROOT, path), "utf8");
  if (!source.includes("rollout ")) return [];
  return textsOf(ts.createSourceFile(path, source, ts.ScriptTarget.Latest, true)).map((text) => ({ path, text }));
});

/** The flags that the command has, or why it does not parse. Each operand must be a placeholder, and not prose. */
function parse(words: string[]) {
  const program = buildProgram();
  let outcome: Record<string, unknown> | string = {};
  for (const command of [program, ...program.commands]) {
    command.exitOverride().configureOutput({ writeOut() {}, writeErr() {}, outputError() {} });
    command.action(() => {
      const prose = command.args.find((word) => !/^[A-Z]+$/.test(word));
      outcome = prose === undefined ? { verb: command.name(), ...command.optsWithGlobals() } : `"${prose}" is prose`;
    });
  }
  try {
    program.parse(words, { from: "user" });
  } catch (error) {
    if (error.exitCode !== 0) outcome = error.message;
  }
  return outcome;
}

const wordsOf = (command: string) =>
  execFileSync("sh", ["-c", `rollout() { printf '%s\\n' "$@"; }; ${command}`], { encoding: "utf8" })
    .split("\n")
    .slice(0, -1);

test.for([
  {},
  { dir: "my 'store'.", name: "gpu", namespace: "team", fleet: "a, b.csv" },
  { kubeconfig: "/k $HOME", context: "prod" },
  { kubeconfig: "K", contexts: "staging,prod-*" },
])("every command in the source parses, after one that was given %j", (given) => {
  const program = buildProgram();
  const printed = TEXTS.flatMap(({ path, text }) =>
    commandsIn(program, completeCommands(program, text, given)).map((command) => [command, path] as const),
  );
  expect(printed.length).toBeGreaterThan(100);
  const faults = [...new Map(printed)].flatMap(([command, path]) => {
    const flags = parse(wordsOf(command));
    if (typeof flags === "string") return `${path}: ${command}: ${flags}`;
    const needsNoRecord = [undefined, "lint", "install", "demo"].includes(flags.verb as string);
    const reaches = needsNoRecord || (flags.dir === given.dir && flags.kubeconfig === given.kubeconfig);
    const isRefused = (flags.contexts && flags.context) || (flags.verb === "uninstall" && flags.name === "gpu");
    return reaches && !isRefused ? [] : `${path}: ${command}: has the wrong flags`;
  });
  expect(faults).toEqual([]);
});

/** Pastes the first command after `label` into a shell. */
async function paste(output: string, label: string, cwd?: string) {
  const [command] = commandsIn(buildProgram(), output.slice(output.indexOf(label)).split("\n")[0]);
  const script = `rollout() { "${process.execPath}" "${ROLLOUT}" "$@"; }; ${command}`;
  const exit = await runProcess("sh", ["-c", script], { cwd });
  expect(exit.code, `${command}\n${exit.stderr}`).toBe(0);
  return exit.stdout;
}

test("doctor's fix for a missing record creates it", async () => {
  const cluster = await startCluster();
  onTestFinished(cluster.stop);
  await cluster.createNodes([{ name: "n1" }]);
  const { stdout } = await rollout(["doctor", "--kubeconfig", cluster.kubeconfig, "-n", "default", "--name", "other"]);
  expect(await paste(stdout.slice(stdout.indexOf("groups")), "fix: ")).toContain("kube-system/kubelet-default");
});

test("what status waits for, and a node's odd name, reach the same record", async () => {
  const cwd = directoryOf({ "v1/app.conf": "v1", "v2/app.conf": "v2" });
  const dir = `a store with a name that is longer than ${"a line of the page ".repeat(4)}.`;
  mkdirSync(join(cwd, dir));
  const type = (line: string) => rollout([...line.split(" "), "--dir", dir, "--name", "web"], { cwd });
  for (const line of ["init v1", "start v2", "freeze"]) await type(line);
  expect(await paste((await type("status")).stdout, "Waiting", cwd)).toContain("Unfrozen");

  const agent = newAgent("node; exit 9", { dir: join(cwd, dir), name: "web", reportEvery: "10m" });
  onTestFinished(async () => void (await agent.stop()));
  agent.setSick(true);
  await agent.start();
  expect(await paste((await type("doctor")).stdout, "fix: ", cwd)).toContain("node; exit 9 is on the old side");
});
