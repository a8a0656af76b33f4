// What a change takes on this node: a restart, a drain first, or a drain and a reboot. Pure.
import { mostDisruptive, type Disruption } from "../record/disruption.js";
import type { Reason } from "../record/record.js";
import { CAUSES } from "./cause.js";
import { MAX_TRIES } from "./fallback.js";
import type { Machine } from "./machine.js";
import type { FilePlan } from "./resolve.js";
import { cachedFiles, renderedRevision } from "./state.js";

/** Whether the reboot for this change has happened. If a tool undoes the files at every boot, it is tried MAX_TRIES times. */
export function hasRebooted({ state: { pending }, settings }: Machine, plan: FilePlan): boolean {
  if (pending?.disruption !== "reboot" || pending.boot === settings.bootId) return false;
  return plan.replacements.size === 0 || (pending.key === plan.key && pending.tries >= MAX_TRIES);
}

/** The rendered revision that ran when the journal was opened. Undefined once the machine has rebooted since. */
export function bootedOn({ state, settings }: Machine): string | undefined {
  const { pending, running } = state;
  if (!pending) return running && renderedRevision(state, running);
  return pending.boot === settings.bootId ? pending.bootedOn : undefined;
}

function calledFor({ state, settings }: Machine, plan: FilePlan): Disruption {
  const { pending, running } = state;
  const owed = pending?.disruption ?? "restart";
  const isResumed = pending?.key === plan.key && plan.replacements.size === 0;
  if (isResumed || plan.changed.length === 0) return owed;

  const ofServices = settings.disrupting?.of(plan, cachedFiles(state, pending ?? running)) ?? "restart";
  // A local edit went through no drain or reboot, so putting it right needs none that a layout declares.
  const staysOnItsSide = running?.key === plan.key && (pending ?? running).key === plan.key;
  if (staysOnItsSide) return mostDisruptive([owed, ofServices]);
  // The way back takes what the way in did, even if the service is too ill to say so.
  return mostDisruptive([owed, ofServices, plan.disruption, running?.disruption ?? "restart"]);
}

/** `plan`, with all that is known of what it takes. Where a reboot is called for and not needed, that is "drain". */
export function withDisruption(machine: Machine, plan: FilePlan): FilePlan {
  const { state, settings } = machine;
  if (!settings.disrupting) return { ...plan, disruption: "restart" };
  const disruption = calledFor(machine, plan);
  if (disruption !== "reboot") return { ...plan, disruption };

  const neverLeft = state.pending !== undefined && bootedOn(machine) === plan.rendered;
  const mustDoWithout = !settings.disrupting.canReboot && CAUSES[plan.cause].waits !== "always";
  const isSpared = hasRebooted(machine, plan) || neverLeft || mustDoWithout;
  return { ...plan, disruption: isSpared ? "drain" : "reboot" };
}

/** Whether the node holds work that has to be moved away before this change. */
export function needsEmptying({ state, settings, nowMs }: Machine, plan: FilePlan): boolean {
  const { waits, reusesDrain } = CAUSES[plan.cause];
  if (!settings.disrupting || plan.disruption === "restart" || waits === "never") return false;
  const isNewNode = !state.running && !state.pending && nowMs < settings.disrupting.freshUntilMs;
  return !isNewNode && !(reusesDrain && state.drain?.step === "applying");
}

/** Why this agent cannot make the change, if it cannot. A node that is going back does without a drain or a reboot. */
export function whyNotHere(machine: Machine, plan: FilePlan): Reason | undefined {
  const { mode, disrupting } = machine.settings;
  if (plan.disruption === "reboot" && !disrupting?.canReboot)
    return { code: "cannot-reboot", message: "This change needs a reboot, and the agent has no --reboot command." };
  if (!needsEmptying(machine, plan)) return undefined;
  // No pod runs yet, so a pass at boot needs no drain. But by the time of another reboot, pods would.
  if (mode === "boot") {
    const message = "This change needs a reboot, which is left to the agent.";
    return plan.disruption === "reboot" ? { code: "cannot-reboot", message } : undefined;
  }
  if (disrupting?.drainedBy !== "nobody" || CAUSES[plan.cause].waits !== "always") return undefined;
  const message = "This change needs a drain. Give the agent credentials to ask for one, or a --before that makes one.";
  return { code: "cannot-drain", message };
}
