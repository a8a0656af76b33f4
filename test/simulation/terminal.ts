// A command that a person types. Each is a process of its own, which may be interrupted or killed.
import { HashrollError } from "../../engine/index.js";
import { requireDone } from "./done.js";
import { newLine, type Line } from "./link.js";
import { Process } from "./process.js";
import type { TrackedRecord } from "./tracked-record.js";

/** How long a command may take to end after Ctrl-C. It then has EXIT_MS to let go of its watches and timers. */
const INTERRUPT_MS = 60_000;
/** A slow request takes up to 3 s each way, and here nothing can cut it short. */
const EXIT_MS = 6500;

export interface Command {
  /** As it is typed, without `rollout`. The checks go by this. */
  readonly verb: string;
  /** It is given a target for each record that it was typed for. */
  run(target, signal: AbortSignal, targets): Promise<unknown>;
}

export interface Mishaps {
  readonly interruptAfterMs?: number;
  readonly killAfterMs?: number;
  /** Is asked after each of its writes. */
  readonly killsNow?: () => boolean;
}

export interface Typed {
  readonly ending: "done" | "refused" | "killed";
  readonly result?;
  readonly error?: HashrollError;
  readonly line: Line;
  readonly beganMs: number;
}

export async function type(records: readonly TrackedRecord[], command: Command, mishaps: Mishaps = {}): Promise<Typed> {
  const { world } = records[0].cluster;
  const { time } = world;
  const { verb } = command;
  world.log(() => `The person types: ${verb}`);
  const process = new Process(time, world.random);
  const killed = new Promise((resolve) =>
    process.signal.addEventListener("abort", () => resolve({ ending: "killed" })),
  );
  const line = newLine("person", { verb, onWrite: () => mishaps.killsNow?.() && process.kill() });
  const interrupt = new AbortController();
  const { interruptAfterMs = Infinity, killAfterMs = Infinity } = mishaps;
  const timers = [
    time.after(killAfterMs, () => process.kill()),
    time.after(interruptAfterMs, () => interrupt.abort()),
    time.after(interruptAfterMs + INTERRUPT_MS, () => world.require(false, "exits", () => `${verb} ignores Ctrl-C`)),
  ];

  const beganMs = time.nowMs;
  const targets = records.map(({ cluster, ref }) => cluster.targetFor(process, line, ref));
  const ended = command.run(targets[0], interrupt.signal, targets).then(
    (result) => ({ ending: "done", result }),
    (error) => {
      if (!(error instanceof HashrollError)) throw error;
      return { ending: "refused", error };
    },
  );
  const typed = { ...(await Promise.race([ended, killed])), line, beganMs } as Typed;
  for (const cancel of timers) cancel();
  world.log(() => `${verb} is ${typed.ending}${typed.error ? `: ${typed.error.message}` : ""}`);
  if (typed.ending === "killed") {
    world.count("commandsKilled");
    return typed;
  }

  if (typed.ending === "done") requireDone(records, typed);
  const left = () => `${verb} has its result, and keeps ${line.openWatches} watches and ${process.timers} timers`;
  time.after(EXIT_MS, () => world.require(line.openWatches + process.timers === 0, "exits", left));
  return typed;
}
