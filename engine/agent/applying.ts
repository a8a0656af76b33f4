// The phases that make a side live, in order. Each function is told how its phase's action ended. Pure.
//
// 1. Plan. 2. Validate. 3. Probe, to know whether the service was well before. 4. Run the before hook, and if the change
//    needs a drain, wait for a driver to make it.
// 5. Write the new files beside their places, and save the journal. Until it is saved, a crash has changed nothing that
//    the service reads. After it, the next start completes or reverts the change, with a reload either way.
// 6. Rename the files into place. 7. Reload, and if the change needs it, reboot. 8. Probe. 9. Verify, and close the journal.
import type { Problem } from "../presets/service.js";
import type { Files } from "../record/files.js";
import { askForDrain, mayGoOn, waitLonger, withMarkSeen } from "./awaiting-drain.js";
import { CAUSES } from "./cause.js";
import type { FoundFiles } from "./disk.js";
import { bootedOn, hasRebooted, needsEmptying, whyNotHere, withDisruption } from "./disruption.js";
import { closeJournal, failureOf, journalBack, withFailure } from "./fallback.js";
import { block, enter, firstTry, probeAgain, settle, type Machine, type PhaseNamed, type Result } from "./machine.js";
import { namesInPlay, resolve, type FilePlan } from "./resolve.js";
import { isBad, NO_STATE, sideOnly, withCached, withoutDrain, type NodeSide, type State } from "./state.js";

/** A service takes longer to start at boot, so its probe gets this many timeouts. */
const BOOT_PATIENCE = 4;

export function beginApplying(machine: Machine, side: NodeSide, files: Files): Machine {
  const names = namesInPlay(machine.state, files);
  return enter(machine, { name: "planning", side, files }, { kind: "read", names });
}

export function planned(
  machine: Machine,
  { side, files }: PhaseNamed<"planning">,
  found: FoundFiles,
  missingFolders: readonly string[],
): Machine {
  const plan = resolve(machine.state, side, files, found, missingFolders);
  if (!plan.needsValidation) return validated(machine, plan, undefined);
  return enter(machine, { name: "validating", plan }, { kind: "validate", plan });
}

export function validated(machine: Machine, plan: FilePlan, problem: Problem): Machine {
  if (problem !== undefined) return fail(machine, plan, "validate-failed", problem);
  const healthyBefore = knownHealth(machine, plan);
  if (healthyBefore !== undefined) return probedBefore(machine, plan, healthyBefore);
  return enter(machine, { name: "probing-before", plan }, { kind: "probe" });
}

/** Whether the service counts as well before this change, where that can be told without a probe. */
function knownHealth({ state, settings }: Machine, plan: FilePlan): boolean | undefined {
  const failure = failureOf(state, state.pending ?? state.running);
  if (failure) return !failure.blameless;
  if (state.pending) return state.pending.healthyBefore;
  if (plan.isKnownGood) return true;
  // Before the service has started there is nothing to probe, and a new node's may not start for a long time. So only a
  // node that has run well gives up an old side, and a candidate is blamed only if it fails again on a well service.
  const hasRunWell = state.good !== NO_STATE.good;
  if (settings.mode === "boot") return plan.side === "old" && hasRunWell;
  if (settings.mode === "follow") return plan.side === "new" || hasRunWell;
  return undefined;
}

export function probedBefore(machine: Machine, resolved: FilePlan, healthyBefore: boolean): Machine {
  const { state, settings } = machine;
  const plan = withDisruption(machine, { ...resolved, healthyBefore });
  const hindrance = whyNotHere(machine, plan);
  if (hindrance) return block(machine, plan.key, hindrance);
  const hasHooks = settings.mode !== "boot" && plan.changed.length > 0 && settings.needsHooks(plan.changed);
  if (!hasHooks) return drainIfNeeded(machine, plan);

  const owing = { ...machine, state: state.afterOwed ? state : { ...state, afterOwed: true } };
  const { waits, reusesDrain } = CAUSES[plan.cause];
  if (waits === "never" || (reusesDrain && state.afterOwed)) return drainIfNeeded(owing, plan);
  return enter(owing, { name: "running-before-hook", plan }, { kind: "before", plan });
}

export function beforeHookEnded(machine: Machine, plan: FilePlan, problem: Problem): Machine {
  if (problem === undefined || CAUSES[plan.cause].waits !== "always") return drainIfNeeded(machine, plan);
  return block(machine, plan.key, { code: "before-failed", message: problem });
}

function drainIfNeeded(machine: Machine, plan: FilePlan): Machine {
  const { mode, disrupting } = machine.settings;
  const mustAsk = mode === "agent" && disrupting?.drainedBy === "driver" && needsEmptying(machine, plan);
  return mustAsk ? askForDrain(machine, plan) : prepare(machine, plan);
}

export function markRead(machine: Machine, before: PhaseNamed<"awaiting-drain">, result: Result): Machine {
  const phase = withMarkSeen(machine, before, result);
  return mayGoOn(machine, phase, result) ? prepare(machine, phase.plan) : waitLonger(machine, phase, result);
}

/** From here no driver uncordons the node until the change, or the way back from it, is done. */
function holdingDrain(state: State, plan: FilePlan): State {
  if (state.drain?.step !== "waiting") return state;
  return { ...state, drain: plan.disruption === "restart" ? undefined : { ...state.drain, step: "applying" } };
}

function prepare(waited: Machine, plan: FilePlan): Machine {
  const machine = { ...waited, state: holdingDrain(waited.state, plan) };
  const { state, settings } = machine;
  const { key, good, disruption, healthyBefore = false } = plan;
  const tries = state.pending?.key === key && !hasRebooted(machine, plan) ? state.pending.tries + 1 : 1;
  const disruptive = disruption !== "restart" && { disruption, bootedOn: bootedOn(machine) };
  const progress = { changed: [...plan.changed], boot: settings.bootId, tries, loaded: false };
  const pending = { ...sideOnly(plan), ...progress, healthyBefore, ...disruptive };
  // The cached old side is in the same file, so no candidate goes live before the way back is on disk.
  const journal = { ...withCached(state, plan, plan.files), ...plan.ownership, good, pending };
  // Files that are in place under a journal of their own need no room on the disk.
  if (state.pending?.key === key && plan.replacements.size === 0) return prepared(machine, plan, journal);
  const action = { kind: "prepare", plan, journal, journalBack: journalBack(journal, pending) } as const;
  return enter(machine, { name: "preparing", plan, journal }, action);
}

export function prepared(machine: Machine, plan: FilePlan, journal: State): Machine {
  return enter({ ...machine, state: journal }, { name: "writing", plan }, { kind: "write", plan });
}

export function written(machine: Machine, plan: FilePlan): Machine {
  const { state, settings } = machine;
  if (settings.mode !== "boot") return enter(machine, { name: "reloading", plan }, { kind: "reload", plan });
  // The service will load the files as it starts. The journal stays open for the agent that can probe it.
  const pending = state.pending && { ...state.pending, loaded: true };
  return settle(machine, { state: { ...state, pending }, blocker: undefined });
}

export function reloaded(machine: Machine, plan: FilePlan, problem: Problem): Machine {
  // On the way back, a reboot may mend what a reload could not.
  if (plan.disruption === "reboot" && (problem === undefined || plan.isKnownGood)) return reboot(machine, plan);
  if (problem !== undefined) return reloadFailed(machine, plan, problem);
  if (!plan.needsProbe) return live(machine, plan, undefined);
  const isAfterBoot = plan.disruption !== "restart" && plan.changed.length === 0;
  const timeouts = isAfterBoot ? BOOT_PATIENCE : CAUSES[plan.cause].probeTimeouts;
  return enter(machine, { name: "probing", plan, ...firstTry(machine, timeouts) }, { kind: "probe" });
}

/** The journal stays open. The next start finds another boot in it and nothing to reload, and goes on to the probe. */
function reboot(machine: Machine, plan: FilePlan): Machine {
  const { state } = machine;
  const pending = state.pending && { ...state.pending, changed: [], loaded: true };
  return enter({ ...machine, state: { ...state, pending } }, { name: "rebooting", plan }, { kind: "reboot" });
}

/** A reboot that works never ends in this process. An old side is tried again, and a reboot by hand does as well. */
export function rebootFailed(machine: Machine, plan: FilePlan, message = "The machine did not reboot."): Machine {
  const code = "reboot-failed";
  return plan.side === "new" ? fail(machine, plan, code, message) : block(machine, plan.key, { code, message });
}

function reloadFailed(machine: Machine, plan: FilePlan, message: string): Machine {
  const { state } = machine;
  const code = "reload-failed";
  if (canGiveUp(machine, plan)) return failUnlessAlreadySick(machine, plan, code, message);
  // If even these files will not load, an old side that would not load either was not at fault.
  const failures = state.failures.map((each) =>
    each.side === "old" && each.code === code ? { ...each, blameless: true } : each,
  );
  return block({ ...machine, state: { ...state, failures } }, plan.key, { code, message });
}

export function probed(machine: Machine, phase: PhaseNamed<"probing">, problem: Problem): Machine {
  const { plan } = phase;
  if (problem === undefined && plan.isKnownGood) return live(machine, plan, undefined);
  if (problem === undefined) return enter(machine, { name: "verifying", plan }, { kind: "verify", plan });
  if (machine.nowMs < phase.deadlineMs) return probeAgain(machine, phase);
  if (!canGiveUp(machine, plan)) return live(machine, plan, problem);
  const failed = failUnlessAlreadySick(machine, plan, "probe-failed", problem);
  // The failure is reported either way. A node that stays does not reload a service that may still be recovering.
  return CAUSES[plan.cause].onFailure === "stays" ? live(failed, plan, problem) : failed;
}

export function verified(machine: Machine, plan: FilePlan, problem: Problem): Machine {
  if (problem !== undefined && canGiveUp(machine, plan)) return fail(machine, plan, "verify-failed", problem);
  return live(machine, plan, problem);
}

/** An old side is given up only for something better: files that ran well and are not marked bad, on a service that was well. */
function canGiveUp({ state }: Machine, plan: FilePlan): boolean {
  return plan.side === "new" || (!plan.isKnownGood && plan.healthyBefore === true && !isBad(state, state.good));
}

function failUnlessAlreadySick(machine: Machine, plan: FilePlan, code: string, problem: string): Machine {
  if (plan.healthyBefore) return fail(machine, plan, code, problem);
  const message = `The service was unhealthy before the change, and still is: ${problem}`;
  return fail(machine, plan, "unhealthy-before", message, true);
}

/** Only notes the failure. The side to run is then another one, and `step` begins applying that. */
function fail(machine: Machine, plan: FilePlan, code: string, message: string, blameless = false): Machine {
  const state = withFailure(machine.state, plan, { code, message }, blameless);
  return settle(machine, { state, blocker: undefined });
}

function live(machine: Machine, plan: FilePlan, unhealthy: Problem): Machine {
  return settle(machine, {
    state: withoutDrain(closeJournal(machine.state, plan, unhealthy === undefined)),
    unhealthy,
    liveAtMs: machine.nowMs,
    lapsesMs: [],
    blocker: undefined,
    drift: [],
    repaired: plan.cause === "repair" ? machine.drift : [],
    // Soon, since a service that reloads in the background may have answered the first probe with its old config.
    checkAtMs: machine.nowMs + Math.min(machine.settings.probeEveryMs, 1000),
  });
}
