// The agent as a state machine: its phases, what it can ask to have done, and what it can be told.
// docs/contributing/architecture.md has the diagram. `step` is in step.ts, and the loop that performs the actions is in loop.ts.
import { backoffMs } from "../base/clock.js";
import { hasCode, messageOf } from "../base/errors.js";
import type { DrainMark } from "../fleet/drain-mark.js";
import type { Problem } from "../presets/service.js";
import type { Disruption } from "../record/disruption.js";
import type { Files } from "../record/files.js";
import type { Reason } from "../record/record.js";
import { holdFor } from "./choice.js";
import type { FoundFiles } from "./disk.js";
import type { Offer, Reading, RecordView } from "./reading.js";
import type { FilePlan } from "./resolve.js";
import type { NodeSide, State } from "./state.js";

export interface Settings {
  /** Already trimmed and in lower case. */
  readonly node: string;
  /** Differs after a reboot. */
  readonly bootId: string;
  /**
   * `agent`: files on disk, and a service that can be probed.
   * `boot`: the service has not started yet, so write the files and leave the probe to a later agent.
   * `follow`: files in memory, and a program that says how they work whenever it likes.
   */
  readonly mode: "agent" | "boot" | "follow";
  /** With no state and files unlike the old side: take the old side, or keep them until a candidate selects the node. */
  readonly join: "apply" | "hold";
  readonly drift: "repair" | "report";
  /** Why it must change nothing, whatever the record says. */
  readonly hold?: Reason | undefined;
  readonly probeEveryMs: number;
  /** How long a failing probe is tried again. */
  readonly probeTimeoutMs: number;
  /** Whether the before and after hooks are due around a change of these files. */
  readonly needsHooks: (changed: readonly string[]) => boolean;
  /** Absent where every change is only a reload, as it is for a program that follows in memory. */
  readonly disrupting?: Disrupting | undefined;
}

/** How a node goes through a change that takes more than a restart. */
export interface Disrupting {
  /** What its services say that the change from `leaving` takes. */
  of(plan: FilePlan, leaving: Files): Disruption;
  /** `hooks`: there is no cluster to ask, so the before hook, if any, is all the drain there is. */
  readonly drainedBy: "driver" | "hooks" | "nobody";
  readonly canReboot: boolean;
  /** `--drain-timeout`: for a drain, and for the machine to go down. */
  readonly timeoutMs: number;
  /** Until then the machine has only just booted, so a node with no state is new: it has no pods, and its files are its own. */
  readonly freshUntilMs: number;
}

/** A probe that is tried again until it passes or its deadline comes. */
export interface Retries {
  readonly deadlineMs: number;
  readonly pauseMs: number;
}

export type Phase =
  // At rest on a side, or holding.
  | { readonly name: "settled" }
  // A node with no state compares its own files with the record's.
  | { readonly name: "joining"; readonly offer: Offer }
  // The regular look at a node that is where it should be.
  | { readonly name: "checking-files" }
  | ({ readonly name: "checking-health"; readonly isFailing: boolean } & Retries)
  // Applying a side. Up to `preparing`, nothing that the service reads has changed.
  | { readonly name: "planning"; readonly side: NodeSide; readonly files: Files }
  | { readonly name: "validating" | "probing-before" | "running-before-hook"; readonly plan: FilePlan }
  | {
      readonly name: "awaiting-drain";
      readonly plan: FilePlan;
      readonly sinceMs: number;
      readonly endsMs: number;
      /** What a driver last told it: the `at` of a `queued` mark, or "turn". */
      readonly heard?: string;
      /** Since when the candidate that it still runs has failed its probe. */
      readonly failingSinceMs?: number | undefined;
      /** Why its Node could not be read. */
      readonly problem?: Problem;
    }
  | { readonly name: "preparing"; readonly plan: FilePlan; readonly journal: State }
  // From here the journal, `state.pending`, is on disk. It is how these phases are saved.
  | { readonly name: "writing" | "reloading" | "rebooting" | "verifying"; readonly plan: FilePlan }
  | ({ readonly name: "probing"; readonly plan: FilePlan } & Retries);

export type PhaseNamed<Name extends Phase["name"]> = Phase & { readonly name: Name };

export type Action =
  | { readonly kind: "read"; readonly names: readonly string[] }
  /** Put the way back aside, write the new files beside their places, and then save the journal. */
  | { readonly kind: "prepare"; readonly plan: FilePlan; readonly journal: State; readonly journalBack: State }
  | { readonly kind: "validate" | "before" | "write" | "reload" | "verify"; readonly plan: FilePlan }
  | { readonly kind: "probe" | "after" | "read-mark" | "reboot" };

export interface Result {
  /** What a hook found wrong. */
  readonly problem?: Problem;
  /** The answer to a `read`. */
  readonly found?: FoundFiles;
  /** The folders of those files that are not there as folders. */
  readonly missingFolders?: readonly string[];
  /** The answer to a `read-mark`. */
  readonly mark?: DrainMark | undefined;
  /** The action threw an error. The code is `disk` or `agent-error`. */
  readonly error?: Reason;
}

export interface Observation {
  readonly nowMs: number;
  readonly wallMs?: number | undefined;
  /** From 0 up to 1, to spread retries. */
  readonly random: number;
  readonly view: RecordView;
  readonly finished?: { readonly action: Action; readonly result: Result } | undefined;
  /** Probe now, without waiting for the interval. */
  readonly checkNow?: boolean;
}

/** Something in the way, such as a full disk or a failing hook, and when to try again. */
export interface Blocker extends Reason {
  /** The key of the side that it keeps the node from. */
  readonly key: string;
  readonly failures: number;
  readonly retryAtMs: number;
}

export interface Machine {
  readonly settings: Settings;
  /** The part that is saved. A restart begins again from this alone. */
  readonly state: State;
  readonly phase: Phase;
  /** What the phase is waiting for. The loop stops an action that is no longer named here. */
  readonly action?: Action | undefined;
  /** The after hook, while it runs. It can take minutes, so the checks go on beside it. */
  readonly afterHook?: Action | undefined;
  /** When to step again if nothing else happens first. */
  readonly wakeAtMs: number;
  readonly checkAtMs: number;
  readonly nowMs: number;
  readonly random: number;
  readonly reading: Reading;
  /** What the last probe said. */
  readonly unhealthy?: Problem;
  /** When the side that it runs went live, and each time since then that a candidate's probe began to fail. */
  readonly liveAtMs: number;
  readonly lapsesMs: readonly number[];
  readonly blocker?: Blocker | undefined;
  readonly afterBlocker?: Blocker | undefined;
  /** Managed files that were edited locally, and those that were put right. */
  readonly drift: readonly string[];
  readonly repaired: readonly string[];
}

export const STARTING = holdFor("starting", "The agent is starting.");
const SETTLED: Phase = { name: "settled" };

export function newMachine(settings: Settings, state: State): Machine {
  const times = { wakeAtMs: Infinity, checkAtMs: 0, nowMs: 0, random: 0, liveAtMs: -Infinity, lapsesMs: [] };
  const reading = { choice: STARTING, isCurrent: false };
  // Every field is there from the start, since objects of one shape are quicker to copy.
  const jobs = { action: undefined, afterHook: undefined };
  const troubles = { unhealthy: undefined, blocker: undefined, afterBlocker: undefined, drift: [], repaired: [] };
  return { settings, state, phase: SETTLED, reading, ...jobs, ...times, ...troubles };
}

export function enter(machine: Machine, phase: Phase, action: Action): Machine {
  return { ...machine, phase, action, wakeAtMs: Infinity };
}

/** Ends the phase. `step` then decides what comes next. */
export function settle(machine: Machine, changes?: Partial<Machine>): Machine {
  return { ...machine, ...changes, phase: SETTLED, action: undefined };
}

export function firstTry({ nowMs, settings }: Machine, timeouts = 1): Retries {
  return { deadlineMs: nowMs + timeouts * settings.probeTimeoutMs, pauseMs: 100 };
}

/** Waits a little longer each time, and `step` then asks for the probe again. */
export function probeAgain(machine: Machine, phase: Extract<Phase, Retries>): Machine {
  const wakeAtMs = Math.min(machine.nowMs + phase.pauseMs, phase.deadlineMs);
  return { ...machine, phase: { ...phase, pauseMs: Math.min(phase.pauseMs * 2, 1000) }, action: undefined, wakeAtMs };
}

export function reasonForError(step: string, error: unknown): Reason {
  const message = messageOf(error);
  // The message of a file system error begins with its code, as in "ENOSPC: no space left on device".
  const isDisk = hasCode(error, "disk") || /^E[A-Z]+: /.test(message);
  if (isDisk) return { code: "disk", message: `Cannot use the disk: ${message}` };
  return { code: "agent-error", message: `The agent's ${step} step stopped with an error: ${message}` };
}

export const hasThrown = (reason: Reason | undefined) => reason?.code === "disk" || reason?.code === "agent-error";

/** The wait grows with each blocker in a row, whichever side it is about. */
export function nextBlocker(machine: Machine, last: Blocker | undefined, key: string, reason: Reason): Blocker {
  const failures = (last?.failures ?? 0) + 1;
  const delayMs = 500 + backoffMs({ random: () => machine.random }, failures, 500, 60_000);
  return { ...reason, key, failures, retryAtMs: machine.nowMs + delayMs };
}

/** Gives up on the side with this key for now. */
export function block(machine: Machine, key: string, reason: Reason): Machine {
  const blocker = nextBlocker(machine, machine.blocker, key, reason);
  return settle(machine, { blocker, checkAtMs: machine.nowMs + machine.settings.probeEveryMs });
}
