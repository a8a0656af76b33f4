// Real `rollout agent` processes, each with its own directories and a toy service made of shell commands.
//
//   const agents = await startAgents(["a", "b"], { dir, name: "web" });   // or { kubeconfig, name }
//   await untilRunning(agents, { "app.conf": "v2" });
//   await stopAgents(agents);
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { tempDir, type Child, type ProcessOptions } from "./processes.js";
import { ROLLOUT, rollout, startRollout } from "./rollout.js";

/** Flags by their camel-case names. `true` is a switch, and `undefined` removes a default. */
export type Flags = Record<string, string | number | boolean | undefined>;

export function argumentsOf(flags: Flags): string[] {
  return Object.entries(flags).flatMap(([key, value]) => {
    const flag = `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    return value === undefined || value === false ? [] : value === true ? [flag] : [flag, String(value)];
  });
}

/** A file that holds one of these words fails at that step of the toy service. */
export const FAILS = { validate: "INVALID", reload: "UNLOADABLE", probe: "BROKEN" } as const;

const refuse = (word: string, directory: string) =>
  `if grep -rqs ${word} "${directory}"; then echo "found ${word}"; exit 1; fi`;

/** The toy service loads by copying the target, so what it runs can differ from what is on disk, as a real one's can. */
export const TOY_SERVICE = {
  validate: refuse(FAILS.validate, "$ROLLOUT_STAGED_DIR"),
  reload:
    `cd "$ROLLOUT_TARGET_DIR/.."; echo "$ROLLOUT_SIDE $ROLLOUT_CHANGED" >> reloads; ${refuse(FAILS.reload, "target")}; ` +
    `next=$(mktemp -d load-XXXXXX); cp -R target/. "$next"; ln -s "$next" "$next.link"; mv -T "$next.link" loaded`,
  probe: `cd "$ROLLOUT_TARGET_DIR/.."; if [ -e sick ]; then echo sick; exit 1; fi; ${refuse(FAILS.probe, "loaded/")}`,
};

const BRISK = { reportEvery: "2s", probeEvery: "500ms", probeTimeout: "300ms" };

function textsIn(directory: string): Record<string, string> {
  const names = existsSync(directory) ? readdirSync(directory) : [];
  return Object.fromEntries(names.map((name) => [name, readFileSync(join(directory, name), "latin1")]));
}

export type TestAgent = ReturnType<typeof newAgent>;

/** A node whose agent has not been started. `home` holds `target` and `state`. `script` is the command that it runs. */
export function newAgent(name: string, flags: Flags, home = tempDir("node"), script = ROLLOUT) {
  const [target, state] = [join(home, "target"), join(home, "state")];
  mkdirSync(target, { recursive: true });
  const command = (extra: Flags) => [
    "agent",
    ...argumentsOf({ node: name, target, state, ...TOY_SERVICE, ...BRISK, ...flags, ...extra }),
  ];
  let child: Child | undefined;
  const process = () => {
    if (!child) throw new Error(`The agent of ${name} has not been started.`);
    return child;
  };
  /** The lines of a file in `home`, for hooks that log to one. */
  const lines = (file: string) =>
    existsSync(join(home, file)) ? readFileSync(join(home, file), "utf8").split("\n").slice(0, -1) : [];

  return {
    name,
    home,
    target,
    state,
    command,
    process,
    lines,
    /** What is in the target, a character for each byte. */
    files: () => textsIn(target),
    /** What the toy service last loaded. */
    loaded: () => textsIn(join(home, "loaded")),
    /** A line for each reload, failed or not: the side, then the changed names. */
    reloads: () => lines("reloads"),
    /** Makes the toy service fail its probe whatever its config, or stop doing so. */
    setSick: (sick: boolean) =>
      sick ? writeFileSync(join(home, "sick"), "") : rmSync(join(home, "sick"), { force: true }),

    /** One pass. `json` is its result. */
    once: (extra: Flags = {}, options?: ProcessOptions) =>
      rollout(command({ once: true, json: true, ...extra }), { script, ...options }),
    /** Resolves once it has said what condition the node is in. */
    async start(extra: Flags = {}, options?: ProcessOptions) {
      const started = (child = startRollout(command(extra), { script, ...options }));
      await started.until(
        () => /\b(ready|holding|failed|unhealthy): /.test(started.output()),
        `${name} to start`,
        90_000,
      );
    },
    stop: async (signal?: NodeJS.Signals) => child?.stop(signal),
    /** Since its last start. */
    log: () => process().output(),
    /** Fails, with the agent's log, as soon as it exits. */
    until: <T>(check: () => T | Promise<T>, what: string, timeoutMs?: number) =>
      process().until(check, `${what} on ${name}`, timeoutMs),
  };
}

export async function startAgents(names: readonly string[], flags: Flags): Promise<TestAgent[]> {
  const agents = names.map((name) => newAgent(name, flags));
  await Promise.all(agents.map((agent) => agent.start())).catch(async (error: unknown) => {
    await stopAgents(agents);
    throw error;
  });
  return agents;
}

export async function stopAgents(agents: readonly TestAgent[]): Promise<void> {
  await Promise.all(agents.map((agent) => agent.stop("SIGKILL")));
}

/** Waits until each node has just these files on disk, and its toy service has loaded them. */
export async function untilRunning(agents: readonly TestAgent[], files: Record<string, string>, timeoutMs?: number) {
  for (const agent of agents) {
    const running = () => isDeepStrictEqual([agent.files(), agent.loaded()], [files, files]);
    await agent.until(running, JSON.stringify(files).slice(0, 200), timeoutMs);
  }
}
