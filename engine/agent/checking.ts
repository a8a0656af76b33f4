// The regular look at a node that is on its side: the files first, so that a local edit is not blamed on the side. Pure.
import type { Problem } from "../presets/service.js";
import { NO_FILES, type Files } from "../record/files.js";
import { beginApplying } from "./applying.js";
import type { FoundFiles } from "./disk.js";
import { closeJournal, withFailure } from "./fallback.js";
import { enter, firstTry, probeAgain, settle, type Machine, type PhaseNamed } from "./machine.js";
import { differences } from "./resolve.js";
import { cachedFiles, type State } from "./state.js";

function runningFiles(state: State): Files {
  return (state.running && cachedFiles(state, state.running.revision)) ?? NO_FILES;
}

export function beginChecking(machine: Machine): Machine {
  const checkAtMs = machine.nowMs + machine.settings.probeEveryMs;
  const names = [...runningFiles(machine.state).keys()];
  return enter({ ...machine, checkAtMs }, { name: "checking-files" }, { kind: "read", names });
}

export function filesChecked(machine: Machine, found: FoundFiles): Machine {
  const { state, settings, reading, obstacle } = machine;
  const files = runningFiles(state);
  const checked = { ...machine, drift: differences(files, found) };
  const mayRepair = settings.drift === "repair" && reading.choice.kind === "take" && !obstacle && !machine.afterHook;
  if (state.running && checked.drift.length > 0 && mayRepair) return beginApplying(checked, state.running, files);
  return enter(checked, { name: "checking-health", ...firstTry(machine) }, { kind: "probe" });
}

export function healthChecked(machine: Machine, phase: PhaseNamed<"checking-health">, problem: Problem): Machine {
  const { state } = machine;
  const { running } = state;
  if (!running) return settle(machine);
  if (problem === undefined) {
    // A failure on a service that was unhealthy already is forgiven now, so that the side is tried again.
    const failures = state.failures.filter(({ blameless }) => !blameless);
    const isNews = failures.length < state.failures.length || !running.proven;
    const next = isNews ? closeJournal({ ...state, failures }, running, true) : state;
    return settle(machine, { state: next, unhealthy: undefined });
  }

  const sick = { ...machine, unhealthy: problem };
  if (running.side === "old") return settle(sick);
  if (machine.nowMs < phase.deadlineMs) return probeAgain(sick, phase);
  return settle(sick, { state: withFailure(state, running, { code: "probe-failed", message: problem }, false) });
}
