// The regular look at a node that is on its side: the files first, so that a local edit is not blamed on the side. Pure.
import type { Problem } from "../presets/service.js";
import { beginApplying } from "./applying.js";
import type { FoundFiles } from "./disk.js";
import { closeJournal, withFailure } from "./fallback.js";
import { enter, firstTry, probeAgain, settle, type Machine, type PhaseNamed } from "./machine.js";
import { differences } from "./resolve.js";
import { cachedFiles, type NodeSide } from "./state.js";

/** A candidate whose probe begins to fail this often within the window is flapping, however soon it recovers. */
const MAX_LAPSES = 3;
const LAPSE_WINDOW_MS = 600_000;

export function beginChecking(machine: Machine): Machine {
  const { nowMs, liveAtMs, settings, state } = machine;
  // A fresh candidate is looked at after 1, 2, 4… seconds, so that even a short bake sees it flap.
  const ageMs = state.running?.side === "new" ? Math.max(nowMs - liveAtMs, 1000) : Infinity;
  const checkAtMs = nowMs + (settings.mode === "follow" ? Infinity : Math.min(settings.probeEveryMs, ageMs));
  const names = [...cachedFiles(state, state.running).keys()];
  return enter({ ...machine, checkAtMs }, { name: "checking-files" }, { kind: "read", names });
}

export function filesChecked(machine: Machine, found: FoundFiles): Machine {
  const { state, settings, reading, blocker } = machine;
  const files = cachedFiles(state, state.running);
  const checked = { ...machine, drift: differences(files, found) };
  const mayRepair = settings.drift === "repair" && reading.choice.kind === "take" && !blocker && !machine.afterHook;
  if (state.running && checked.drift.length > 0 && mayRepair) return beginApplying(checked, state.running, files);
  return enter(checked, { name: "checking-health", isFailing: false, ...firstTry(machine) }, { kind: "probe" });
}

export function healthChecked(machine: Machine, phase: PhaseNamed<"checking-health">, problem: Problem): Machine {
  const { state, nowMs, settings } = machine;
  const { running } = state;
  if (!running) return settle(machine);
  if (problem !== undefined && running.side === "old") return settle(machine, { unhealthy: problem });
  if (problem !== undefined) return candidateIsFailing(machine, phase, running, problem);

  // After a lapse one good probe proves little. The node is not ready until the probe has passed for as long as it is
  // allowed to fail, or for twice as long after a second lapse.
  const steadyAtMs = phase.isFailing ? nowMs + settings.probeTimeoutMs * machine.lapsesMs.length : phase.deadlineMs;
  if (running.side === "new" && machine.unhealthy !== undefined && nowMs < steadyAtMs)
    return probeAgain(machine, { ...phase, isFailing: false, deadlineMs: steadyAtMs });

  // A failure on a service that was unhealthy already is forgiven now, so that the side is tried again.
  const failures = state.failures.filter(({ blameless }) => !blameless);
  const isNews = failures.length < state.failures.length || !running.proven;
  const next = isNews ? closeJournal({ ...state, failures }, running, true) : state;
  return settle(machine, { state: next, unhealthy: undefined });
}

function candidateIsFailing(
  machine: Machine,
  phase: PhaseNamed<"checking-health">,
  candidate: NodeSide,
  problem: string,
): Machine {
  const { state, nowMs } = machine;
  const recent = machine.lapsesMs.filter((atMs) => nowMs - atMs < LAPSE_WINDOW_MS);
  const lapsesMs = phase.isFailing ? machine.lapsesMs : [...recent, nowMs];
  const sick = { ...machine, unhealthy: problem, lapsesMs };
  const fail = (code: string, message: string) =>
    settle(sick, { state: withFailure(state, candidate, { code, message }, false) });
  if (lapsesMs.length >= MAX_LAPSES)
    return fail("flapping", `The probe began to fail ${MAX_LAPSES} times, and passed in between: ${problem}`);

  const isRelapse = !phase.isFailing && machine.unhealthy !== undefined;
  const { deadlineMs } = isRelapse ? firstTry(machine) : phase;
  if (nowMs >= deadlineMs) return fail("probe-failed", problem);
  return probeAgain(sick, { ...phase, isFailing: true, deadlineMs });
}
