import type { Command } from "commander";
import { connect, type ConnectOptions } from "../engine/app/connect.js";
import { EXIT_CODES, HashrollError, messageOf, unavailable, type ErrorKind } from "../engine/base/errors.js";
import type { Target } from "../engine/store/target.js";
import { fractionNotes } from "./input/fractions.js";
import { dim, red, type Line } from "./render/lines.js";
import { shellWord } from "./render/shell-word.js";
import { nextStep, Terminal } from "./render/terminal.js";

export interface GlobalFlags extends Pick<ConnectOptions, "name" | "namespace" | "dir" | "kubeconfig" | "context"> {
  readonly json?: boolean;
  readonly fleet?: string;
}

/** A verb's code. It may return an exit code. */
export type Run<Flags> = (call: Invocation<Flags>) => Promise<number | undefined> | Promise<void> | undefined;

/** Work that takes longer than this says on a terminal what it is doing. */
const QUIET_MS = 700;

/** One run of one verb: its arguments, its streams and its way to the record. */
export class Invocation<Flags = object> {
  readonly out = new Terminal(process.stdout);
  readonly err = new Terminal(process.stderr);
  readonly args: readonly string[];
  readonly flags: Flags & GlobalFlags;
  private opened: Target | undefined;
  private interrupt: AbortController | undefined;

  constructor(readonly command: Command) {
    const root = command.parent ?? command;
    const fromEnv = (key: string) => root.getOptionValueSource(key) === "env";
    const all = command.optsWithGlobals<Record<string, unknown>>();
    // An empty variable is an unset one, and a cluster named on the command line outranks a directory left in the environment.
    const unset = (key: string) =>
      fromEnv(key) && (all[key] === "" || (key === "dir" && (all.context ?? all.kubeconfig) !== undefined));
    this.flags = Object.fromEntries(Object.entries(all).filter(([key]) => !unset(key))) as Flags & GlobalFlags;
    this.args = command.args;
  }

  /** Aborts on the first Ctrl-C or SIGTERM, for a verb that has something to finish. The second ends the process. */
  get signal(): AbortSignal {
    if (!this.interrupt) {
      const interrupt = (this.interrupt = new AbortController());
      for (const name of ["SIGINT", "SIGTERM"] as const) process.once(name, () => interrupt.abort());
    }
    return this.interrupt.signal;
  }

  async target({ fleet: wanted } = { fleet: true }): Promise<Target> {
    if (this.opened) return this.opened;
    const { fleet: path, ...flags } = this.flags;
    const fleet =
      path === undefined || !wanted ? undefined : await (await import("./input/fleet.js")).readFleet(path, this.err);
    return (this.opened = await connect({ ...flags, fleet }));
  }

  async busy<T>(doing: string, work: Promise<T>): Promise<T> {
    const timer = setTimeout(() => this.err.live && this.err.draw([[dim(`${doing}…`)]]), QUIET_MS);
    return work.finally(() => {
      clearTimeout(timer);
      this.err.erase();
    });
  }

  /** The value as JSON, or its lines. */
  show<T>(value: T, render: (value: T) => readonly Line[], how: "print" | "page" = "print"): void {
    if (this.flags.json) this.out.json(value);
    else this.out[how](render(value));
  }

  /** Text that suggests commands, with the flags that make them reach the same record. */
  withFlags(text: string): string {
    const root = this.command.parent ?? this.command;
    const flags = (["dir", "kubeconfig", "context", "namespace", "name"] as const)
      .filter((key) => root.getOptionValueSource(key) === "cli" && !text.includes(`--${key}`))
      .map((key) => ` --${key} ${shellWord(this.flags[key] ?? "")}`);
    return text.replace(
      /\brollout (?!--|install|lint)[a-z]+(?: (?:--[a-z-]+|[A-Z]+|[\d.]+%|metrics|none))*/g,
      (found) => (found.includes("--help") ? found : found + flags.join("")),
    );
  }

  suggest(text: string): Line {
    return nextStep(this.withFlags(text));
  }

  close(): void {
    this.opened?.store.close();
  }
}

/** For an error that names no way out of its own. */
function usualNext(kind: ErrorKind, verb: string): string {
  if (kind === "input") return `rollout ${verb} --help`;
  return kind === "unavailable" ? "Put that right, then run this command again." : "rollout status";
}

/** Runs a verb, and turns whatever it throws into one message and an exit code. */
export async function invoke(command: Command, run: Run<never>): Promise<number> {
  const call = new Invocation(command);
  try {
    call.err.print(fractionNotes(command.opts()));
    return (await run(call as Invocation<never>)) ?? 0;
  } catch (thrown) {
    const unexpected = () =>
      unavailable("unexpected", messageOf(thrown), { next: "For a stack trace, run it again with ROLLOUT_DEBUG=1." });
    const error = thrown instanceof HashrollError ? thrown : unexpected();
    const { kind, code, message, next = usualNext(kind, command.name()) } = error;
    call.out.erase();
    if (process.env.ROLLOUT_DEBUG) console.error(thrown);
    if (call.flags.json) call.out.json({ error: { kind, code, message, next } });
    call.err.print([[red("error: "), message], call.suggest(next)]);
    return EXIT_CODES[kind];
  } finally {
    call.close();
  }
}
