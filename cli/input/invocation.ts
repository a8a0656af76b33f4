import type { Command } from "commander";
import { messageOf } from "../../engine/format.js";
import {
  badInput,
  connect,
  connectClusters,
  type Cluster,
  type Config,
  EXIT_CODES,
  HashrollError,
  unavailable,
  type ErrorKind,
  type Target,
} from "../../engine/index.js";
import type { Flag, FlagSet } from "../flags/flag.js";
import { CONNECTION, CONTEXTS, FLEET, GLOBAL } from "../flags/sets.js";
import { red } from "../render/lines.js";
import { Output } from "../render/output.js";
import { nextStep } from "../render/terminal.js";
import { fractionNotes } from "./numbers.js";
import { completeCommands, type RecordFlags } from "./suggested-commands.js";

export type GlobalFlags = Partial<Record<keyof typeof CONNECTION | "fleet", string>>;

/** A verb's code. It may return an exit code. */
export type Run = (call: Invocation) => Promise<number | undefined> | Promise<void> | undefined;

/** One run of one verb: its arguments, its flags and its way to the record. */
export class Invocation extends Output {
  readonly program: Command;
  readonly args: readonly string[];
  readonly json: boolean;
  readonly connection: Omit<GlobalFlags, "fleet">;
  /** What --contexts says. */
  readonly contexts: string | undefined;
  /** The record that a manifest feeds, for whatever of it no flag gives. */
  defaultRecord: Config["record"];
  private readonly typedFlags: RecordFlags;
  private readonly values: Record<string, unknown>;
  private opened: Target | undefined;
  private openedClusters: readonly Cluster[] | undefined;
  private interrupt: AbortController | undefined;

  constructor(command: Command) {
    super();
    this.program = command.parent ?? command;
    this.args = command.args;
    this.values = command.optsWithGlobals();
    const sourceOf = (key: string) => this.program.getOptionValueSource(key);
    // An empty variable is an unset one, and a cluster named on the command line outranks a directory left in the environment.
    const namesCluster = (this.values.context ?? this.values.contexts ?? this.values.kubeconfig) !== undefined;
    for (const key of Object.keys(CONNECTION)) {
      const isIgnored = this.values[key] === "" || (key === "dir" && namesCluster);
      if (sourceOf(key) === "env" && isIgnored) this.values[key] = undefined;
    }
    this.json = this.read(GLOBAL).json ?? false;
    this.connection = this.read(CONNECTION);
    this.contexts = this.read(CONTEXTS).contexts;
    const typed = Object.entries(this.connection).filter(([key]) => sourceOf(key) === "cli");
    this.typedFlags = { ...Object.fromEntries(typed), ...this.read({ ...CONTEXTS, ...FLEET }) };
  }

  /** The values of these flags and no others. One that was not given is left out, so that it overrides nothing. */
  read<Request>(flags: FlagSet<Request>): Request {
    const entries = Object.entries<Flag<unknown>>(flags).map(([key, flag]) => [key, this.values[flag.attributeName()]]);
    // The one place where a type is taken on trust: commander gives each kind of flag the type that flag.ts declares.
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as Request;
  }

  /** Aborts on the first Ctrl-C or SIGTERM, for a verb that has something to finish. The second ends the process. */
  get signal(): AbortSignal {
    if (!this.interrupt) {
      const interrupt = (this.interrupt = new AbortController());
      for (const name of ["SIGINT", "SIGTERM"] as const) process.once(name, () => interrupt.abort());
    }
    return this.interrupt.signal;
  }

  async clusters(): Promise<readonly Cluster[]> {
    const { dir, context, ...connection } = this.connection;
    if ((dir ?? context) !== undefined) throw badInput("usage", "--contexts goes with neither --context nor --dir.");
    return (this.openedClusters ??= await connectClusters({
      ...this.defaultRecord,
      ...connection,
      contexts: this.contexts ?? "",
    }));
  }

  /** The record in every cluster of --contexts, or else the one record. */
  async targets(): Promise<Target[]> {
    return this.contexts === undefined ? [await this.target()] : (await this.clusters()).map(({ target }) => target);
  }

  /** With --contexts, the first cluster's. */
  async target({ fleet: wanted } = { fleet: true }): Promise<Target> {
    if (this.contexts !== undefined) this.opened ??= (await this.clusters())[0]?.target;
    if (this.opened) return this.opened;
    const path = wanted ? this.read(FLEET).fleet : undefined;
    const fleet = path === undefined ? undefined : await (await import("./fleet.js")).readFleet(path, this.err);
    this.opened = await connect({ ...this.defaultRecord, ...this.connection, fleet });
    return this.opened;
  }

  close(): void {
    this.opened?.store.close();
    for (const { target } of this.openedClusters ?? []) target.store.close();
  }

  override completeCommands(text: string): string {
    return completeCommands(this.program, text, { ...this.defaultRecord, ...this.typedFlags });
  }
}

/** For an error that names no way out of its own. */
function usualNext(kind: ErrorKind, verb: string): string {
  if (kind === "input") return `rollout ${verb} --help`;
  return kind === "unavailable" ? "Put that right, then run this command again." : "rollout status";
}

/** Runs a verb, and turns whatever it throws into one message and an exit code. */
export async function invoke(command: Command, run: Run): Promise<number> {
  const call = new Invocation(command);
  try {
    call.err.print(fractionNotes(command.opts()));
    return (await run(call)) ?? 0;
  } catch (thrown) {
    const unexpected = () =>
      unavailable("unexpected", messageOf(thrown), { next: "For a stack trace, run it again with ROLLOUT_DEBUG=1." });
    const error = thrown instanceof HashrollError ? thrown : unexpected();
    const { kind, code, message, next = usualNext(kind, command.name()) } = error;
    call.out.erase();
    if (process.env.ROLLOUT_DEBUG) console.error(thrown);
    if (call.json) call.out.json({ error: { kind, code, message, next: call.completeCommands(next) } });
    call.err.print([[red("error: "), message], nextStep(next)]);
    return EXIT_CODES[kind];
  } finally {
    call.close();
  }
}
