// A scenario is a user's session. It is played with a release and with this checkout, and what each showed is compared.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import { expect } from "vitest";
import { FAILS } from "../support/agents.js";
import type { Child, ProcessOptions } from "../support/processes.js";
import { directoryOf, startRollout } from "../support/rollout.js";
import { essenceOf } from "./breaks.js";
import type { Version } from "./releases.js";

const KUBELET = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";
const FLEET = Array.from({ length: 40 }, (_, index) => `node-${index},zone-${index % 3},${index < 8 ? "gpu" : "cpu"}`);

/** What every session finds in its working directory. */
const FILES = {
  "v1/app.conf": "v1\n",
  "v1/dropped.conf": "only in v1\n",
  "v2/app.conf": "v2\n",
  "v2/logo.bin": Buffer.from([0xff, 0xfe, 0]),
  "v3/app.conf": "v3\n",
  "broken/app.conf": FAILS.probe,
  "kubelet/50-pods.conf": `${KUBELET}maxPods: 150\n`,
  "risky/50-gates.conf": `${KUBELET}staticPodPath: /etc/pods\n`,
  "misspelt/50-pods.conf": `${KUBELET}maxPod: 150\n`,
  "schema.json": JSON.stringify({ type: "object", required: ["workers"] }),
  "fleet.csv": ["name,topology.kubernetes.io/zone,pool", ...FLEET].join("\n"),
  "careful.yaml": "stages: [1node, {to: 50%, bake: 1h}, 100%]\nbake: 2m\n",
  token: "secret\n",
};

export type Session = ReturnType<typeof newSession>;
export type Scenario = (session: Session) => Promise<void>;

/** Parts a command line at spaces, except inside single quotes. */
const wordsOf = (line: string) => line.match(/'[^']*'|\S+/g).map((word) => word.replace(/^'|'$/g, ""));

const withoutPorts = (line: string) => line.replace(/\b[2-6]\d{4}\b/g, "PORT");

export function newSession(version: Version) {
  const cwd = directoryOf(FILES);
  const children: Child[] = [];
  /** What the user saw, by a numbered label. */
  const seen: Record<string, unknown> = {};
  const typed: string[] = [];
  /** Commands keep their record in ./store until a scenario changes this. */
  const env: NodeJS.ProcessEnv = { ROLLOUT_DIR: "store" };

  const note = (label: string, value: unknown) =>
    void (seen[`${Object.keys(seen).length + 1}) ${label} `] = essenceOf(value));
  const read = (path: string) => readFileSync(join(cwd, path), "utf8");

  /** Starts a command that keeps running. It ends with the session at the latest. */
  function start(line: string, options: ProcessOptions = {}) {
    typed.push(withoutPorts(line));
    const child = startRollout(wordsOf(line), {
      cwd,
      script: version.script,
      ...options,
      env: { ...env, ...options.env },
    });
    children.push(child);
    return child;
  }

  /** Runs a command that must exit with `code`, and returns what it printed. */
  async function text(line: string, code = 0, options?: ProcessOptions) {
    const exit = await start(line, options).exited;
    expect(exit.code, `${version.name}: rollout ${line}\n${exit.stderr}${exit.stdout}`).toBe(code);
    return exit.stdout;
  }

  /** As `text`, with `--json`. The value is noted for comparison. */
  async function json(line: string, code = 0, options?: ProcessOptions) {
    const value = JSON.parse(await text(`${line} --json`, code, options));
    note(`rollout ${withoutPorts(line)}`, value);
    return value;
  }

  /** As `json`, and notes the record too: that is where most flags have their effect. */
  async function write(line: string, code = 0) {
    const value = await json(line, code);
    const { data, binaryData, metadata } = load(read("store/kubelet-default.yaml"));
    const meta = JSON.parse(data["rollout.json"]);
    note("the record", { labels: metadata.labels, ...data, ...binaryData, "rollout.json": meta });
    return value;
  }

  const end = () => Promise.all(children.map((child) => child.stop("SIGKILL")));
  return { version, cwd, env, seen, typed, note, read, start, text, json, write, end };
}

export async function play(scenario: Scenario, version: Version): Promise<Session> {
  const session = newSession(version);
  await scenario(session).finally(session.end);
  return session;
}

/** The lines of JSON that a running command has finished printing. */
export function jsonLines(child: Child) {
  const lines = child.stdout().split("\n").slice(0, -1);
  return lines.map((line) => JSON.parse(line));
}

/** What the /healthz and /metrics routes of `--listen` give: each of hashroll's metrics, with the names of its labels. */
export async function monitorAt(port: number) {
  const health = await fetch(`http://127.0.0.1:${port}/healthz`);
  const page = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  const series = [...page.matchAll(/^(hashroll_\w+)(.*)/gm)].map(([, name, rest]) => {
    const labels = [...rest.matchAll(/(\w+)="/g)].map(([, label]) => [label, true]);
    return { name, labels: Object.fromEntries(labels) };
  });
  return { health: health.status, metrics: series };
}
