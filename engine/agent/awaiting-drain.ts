// The agent's half of a drain: it asks in its report, and looks at its Node until a driver's mark answers. Pure.
import { formatDuration } from "../base/duration.js";
import { QUEUE_VALID_MS } from "../fleet/drain-mark.js";
import { CAUSES } from "./cause.js";
import { withFailure } from "./fallback.js";
import { block, enter, settle, type Action, type Machine, type PhaseNamed, type Result } from "./machine.js";
import type { FilePlan } from "./resolve.js";

type Waiting = PhaseNamed<"awaiting-drain">;

/** It looks after a tenth of the time that it has waited, so that a long queue costs the API server little. */
const PAUSE = { leastMs: 500, mostMs: 15_000, share: 0.1 };

/**
 * With no driver, nodes that are going back stop waiting at times that are spread over this many timeouts. With a
 * timeout of 15 minutes, a node whose place is 0 waits 15 minutes, 0.5 waits 60, and the last waits 105.
 */
const SPREAD_TIMEOUTS = 6;

const timeoutMs = ({ settings }: Machine) => settings.disrupting?.timeoutMs ?? 0;
const staggerMs = (machine: Machine) => (machine.state.seen?.place ?? 0) * SPREAD_TIMEOUTS * timeoutMs(machine);

export function askForDrain(machine: Machine, plan: FilePlan): Machine {
  const { state, nowMs, random } = machine;
  const id = state.drain?.id ?? Math.floor(random * 2 ** 48).toString(36);
  const goingBack = CAUSES[plan.cause].waits === "until-timeout";
  const drain = { id, step: "waiting", goingBack: goingBack || undefined } as const;
  const endsMs = nowMs + timeoutMs(machine) + (goingBack ? staggerMs(machine) : 0);
  const phase = { name: "awaiting-drain", plan, sinceMs: nowMs, endsMs } as const;
  return enter({ ...machine, state: { ...state, drain } }, phase, { kind: "read-mark" });
}

/** A node that is going back waits while a driver renews its place in the queue, and for one timeout once it is its turn. */
export function withMarkSeen(machine: Machine, phase: Waiting, { mark }: Result): Waiting {
  const { state, nowMs } = machine;
  if (!mark || !state.drain?.goingBack) return phase;
  if (mark.step === "queued" && mark.at !== phase.heard)
    return { ...phase, heard: mark.at, endsMs: Math.max(phase.endsMs, nowMs + QUEUE_VALID_MS + staggerMs(machine)) };
  const turnBegins = mark.step !== "queued" && mark.id === state.drain.id && phase.heard !== "turn";
  return turnBegins ? { ...phase, heard: "turn", endsMs: nowMs + timeoutMs(machine) } : phase;
}

/** What it does after each pause. A candidate that it is waiting to leave can still fail, and then there is no more waiting. */
export function nextLook({ state }: Machine): Action {
  return { kind: state.running?.side === "new" && !state.pending ? "probe" : "read-mark" };
}

export function probedWhileWaiting(machine: Machine, phase: Waiting, { problem }: Result): Machine {
  const { state, settings, nowMs } = machine;
  const failingSinceMs = problem === undefined ? undefined : (phase.failingSinceMs ?? nowMs);
  const hasFailed = failingSinceMs !== undefined && nowMs - failingSinceMs >= settings.probeTimeoutMs;
  if (!hasFailed || !state.running) return enter(machine, { ...phase, failingSinceMs }, { kind: "read-mark" });
  const reason = { code: "probe-failed", message: problem ?? "" };
  return settle(machine, { state: withFailure(state, state.running, reason, false) });
}

/** Whether the change may go on: the node is drained, or it is going back and has waited as long as it may. */
export function mayGoOn({ state: { drain }, nowMs }: Machine, phase: Waiting, { mark }: Result): boolean {
  const isDrained = mark?.step === "drained" && mark.id === drain?.id;
  return isDrained || (drain?.goingBack === true && nowMs >= phase.endsMs);
}

/** When its time is up the request stands, and the node checks itself and plans afresh before it waits again. */
export function waitLonger(machine: Machine, phase: Waiting, { problem }: Result): Machine {
  const { nowMs, random } = machine;
  const waitedMs = nowMs - phase.sinceMs;
  if (nowMs >= phase.endsMs) {
    const message = `This change needs a drain, and no driver has made one in ${formatDuration(waitedMs)}.`;
    return block(machine, phase.plan.key, { code: "not-drained", message });
  }
  const pauseMs = Math.min(Math.max(waitedMs * PAUSE.share, PAUSE.leastMs), PAUSE.mostMs) * (1 - random / 4);
  const wakeAtMs = Math.min(nowMs + pauseMs, phase.endsMs);
  return { ...machine, phase: { ...phase, problem }, action: undefined, wakeAtMs };
}
