// One step of the agent: an observation in, and the next machine out. Every decision is made here or below. Pure.
import * as applying from "./applying.js";
import { nextLook, probedWhileWaiting } from "./awaiting-drain.js";
import { beginChecking, filesChecked, healthChecked } from "./checking.js";
import { holdFor } from "./choice.js";
import {
  closeJournal,
  desiredSide,
  judgeInterruption,
  withFailuresDated,
  LAST_GOOD,
  lastGoodSide,
} from "./fallback.js";
import { beginJoining, joined, mustJoin } from "./joining.js";
import { block, hasThrown, nextBlocker, settle, type Machine, type Observation, type Result } from "./machine.js";
import { accept, filesToApply, read, type Reading, type RecordView } from "./reading.js";
import { renderedRevision, withoutDrain, type NodeSide } from "./state.js";

/** Half a restart is worse than a whole one, so a candidate's reload gets this long to end after a rollback. */
const RELOAD_GRACE_MS = 6000;

export function step(before: Machine, { nowMs, wallMs, random, view, finished, checkNow }: Observation): Machine {
  let machine: Machine = { ...before, nowMs, random, checkAtMs: checkNow ? nowMs : before.checkAtMs };
  // The journal that is being saved was made from the state as it stands, so the record waits for one step.
  if (machine.phase.name !== "preparing") machine = readRecord(machine, view);
  if (finished && finished.action === machine.afterHook) machine = afterHookEnded(machine, finished.result);
  else if (finished && finished.action === machine.action) machine = actionEnded(machine, finished.result);

  machine = dropOvertakenWork(machine);
  if (machine.phase.name === "settled") return whatNext(readRecord(machine, view), wallMs);
  const pauseIsOver = !machine.action && nowMs >= machine.wakeAtMs;
  if (!pauseIsOver) return machine;
  const action = machine.phase.name === "awaiting-drain" ? nextLook(machine) : ({ kind: "probe" } as const);
  return { ...machine, action, wakeAtMs: Infinity };
}

function readRecord(machine: Machine, view: RecordView): Machine {
  const { from } = machine.reading;
  if (from?.view === view && from.state === machine.state) return machine;
  const isJoining = mustJoin(machine);
  const { node, hold } = machine.settings;
  const reading: Reading = hold
    ? { choice: holdFor(hold.code, hold.message), isCurrent: false }
    : read(machine.state, view, node, machine.reading, isJoining);
  const { offer } = reading;
  // A node with no state first compares its files with the old side, if the record has one.
  const state = !offer || (isJoining && offer.old) ? machine.state : accept(machine.state, offer);
  return { ...machine, state, reading: { ...reading, from: { view, state } } };
}

function actionEnded(machine: Machine, result: Result): Machine {
  const { problem, found = new Map(), missingFolders = [], error } = result;
  const { phase } = machine;
  if (error) return block(machine, (sideBeingApplied(machine) ?? machine.state.running)?.key ?? "", error);
  switch (phase.name) {
    case "settled":
      return machine;
    case "joining":
      return joined(machine, phase.offer, found);
    case "checking-files":
      return filesChecked(machine, found);
    case "checking-health":
      return healthChecked(machine, phase, problem);
    case "planning":
      return applying.planned(machine, phase, found, missingFolders);
    case "validating":
      return applying.validated(machine, phase.plan, problem);
    case "probing-before":
      return applying.probedBefore(machine, phase.plan, problem === undefined);
    case "running-before-hook":
      return applying.beforeHookEnded(machine, phase.plan, problem);
    case "awaiting-drain":
      return (machine.action?.kind === "probe" ? probedWhileWaiting : applying.markRead)(machine, phase, result);
    case "preparing":
      return applying.prepared(machine, phase.plan, phase.journal);
    case "writing":
      return applying.written(machine, phase.plan);
    case "reloading":
      return applying.reloaded(machine, phase.plan, problem);
    case "rebooting":
      return applying.rebootFailed(machine, phase.plan, problem);
    case "probing":
      return applying.probed(machine, phase, problem);
    case "verifying":
      return applying.verified(machine, phase.plan, problem);
  }
}

function afterHookEnded(machine: Machine, { problem, error }: Result): Machine {
  const message = problem ?? error?.message;
  const ended = { ...machine, afterHook: undefined, afterBlocker: undefined };
  if (message === undefined) return { ...ended, state: { ...machine.state, afterOwed: undefined } };
  const afterBlocker = nextBlocker(machine, machine.afterBlocker, "", { code: "after-failed", message });
  return { ...ended, afterBlocker };
}

function sideBeingApplied({ phase }: Machine): NodeSide | undefined {
  if (phase.name === "planning") return phase.side;
  return "plan" in phase ? phase.plan : undefined;
}

function sideToRun({ state, reading, blocker }: Machine): NodeSide | undefined {
  const wanted = desiredSide(state, reading.choice, reading.isCurrent);
  if (!hasThrown(blocker) || !wanted) return wanted;
  if (wanted.side === "old" && wanted.revision === state.good) return wanted;
  // After an error, the node may not stay half way, or on a candidate that it has to leave.
  // It takes the files that last ran well, which can be put back even on a full disk.
  const cannotStay = state.pending ?? (state.running?.side === "new" && state.running.revision !== wanted.revision);
  return cannotStay ? lastGoodSide(state) : wanted;
}

/** If even the files that last ran well are blocked, every side waits. Otherwise it would alternate without a pause. */
function isBlocked({ blocker, nowMs }: Machine, side: NodeSide): boolean {
  return (blocker?.key === side.key || blocker?.key === LAST_GOOD) && nowMs < blocker.retryAtMs;
}

/** Stops whatever stands between the node and the side that it should run now. A rollback waits for no hook. */
function dropOvertakenWork(machine: Machine): Machine {
  const { phase, state, settings, nowMs } = machine;
  const wanted = sideToRun(machine);
  const present = sideBeingApplied(machine) ?? state.running;
  const isOvertaken = wanted !== undefined && wanted.key !== present?.key && !isBlocked(machine, wanted);
  if (!isOvertaken) return phase.name === "reloading" ? { ...machine, wakeAtMs: Infinity } : machine;

  // An old side that has been written is finished first, unless that means waiting for a following program's verdict.
  const isUrgent = present?.side === "new" || settings.mode === "follow";
  switch (phase.name) {
    case "joining":
    case "writing":
    case "rebooting":
      return machine;
    case "planning":
    case "validating":
    case "probing-before":
    case "running-before-hook":
    case "awaiting-drain":
    case "preparing":
      return settle(machine);
    case "reloading": {
      if (!isUrgent) return machine;
      const wakeAtMs = Math.min(machine.wakeAtMs, nowMs + RELOAD_GRACE_MS);
      return nowMs < wakeAtMs ? { ...machine, wakeAtMs } : settle(machine);
    }
    case "settled":
    case "checking-files":
    case "checking-health":
    case "probing":
    case "verifying":
      return isUrgent ? settle(machine, { afterHook: undefined }) : machine;
  }
}

/** Decides what a settled node does next. */
function whatNext(settled: Machine, wallMs: number | undefined): Machine {
  const { settings, reading, nowMs } = settled;
  const machine = { ...settled, state: withFailuresDated(judgeInterruption(settled.state, settings.bootId), wallMs) };
  const { state, blocker } = machine;
  const { pending, running } = state;

  if (mustJoin(machine)) {
    const isWaiting = (reading.choice.kind === "hold" || blocker !== undefined) && nowMs < machine.checkAtMs;
    return reading.offer && !isWaiting ? beginJoining(machine, reading.offer) : rest(machine);
  }
  const wanted = sideToRun(machine);
  // A node that is to keep its own files has no more use for a drain.
  if (!wanted) return rest(pending ? machine : { ...machine, state: withoutDrain(state) });

  // After a promotion the node runs the old side already.
  const runsThisRevision = wanted.side === "old" && running?.revision === wanted.revision && !pending;
  const isRenamed = runsThisRevision && (running.side === "new" || running.key !== wanted.key);
  if (isRenamed && renderedRevision(state, running) === renderedRevision(state, wanted)) {
    const proven = running.proven && machine.unhealthy === undefined;
    return whatNext({ ...machine, state: closeJournal(state, wanted, proven) }, wallMs);
  }

  const mustWait = isBlocked(machine, wanted);
  const isWrittenForBoot = settings.mode === "boot" && pending?.loaded === true && pending.boot === settings.bootId;
  const isThere = pending ? isWrittenForBoot && pending.key === wanted.key : running?.key === wanted.key && !isRenamed;
  if (!isThere && !mustWait && !machine.afterHook)
    return applying.beginApplying(machine, wanted, filesToApply(state, reading, wanted));
  if (pending || settings.mode === "boot") return rest(machine);

  const arrived = { ...machine, state: withoutDrain(state), blocker: mustWait ? blocker : undefined };
  const idle = startAfterHook(isThere ? arrived : machine);
  return running && nowMs >= machine.checkAtMs ? beginChecking(idle) : rest(idle);
}

function startAfterHook(machine: Machine): Machine {
  const isDue = machine.state.afterOwed === true && machine.nowMs >= (machine.afterBlocker?.retryAtMs ?? 0);
  return isDue && !machine.afterHook ? { ...machine, afterHook: { kind: "after" } } : machine;
}

/** Sleeps until the next check or retry. */
function rest(machine: Machine): Machine {
  const { nowMs, settings, checkAtMs, blocker, afterBlocker } = machine;
  const times = [checkAtMs, blocker?.retryAtMs ?? 0, afterBlocker?.retryAtMs ?? 0].filter((atMs) => atMs > nowMs);
  return { ...machine, wakeAtMs: Math.min(nowMs + settings.probeEveryMs, ...times) };
}
