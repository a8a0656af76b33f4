// The machine in a program that takes its config in memory: a reload is an update, and a probe is the program's own verdict.
import { Wakeup } from "../base/clock.js";
import { sayOnce } from "../base/say-once.js";
import type { Problem } from "../presets/service.js";
import { NO_FILES, type Files } from "../record/files.js";
import type { SideName } from "../record/record.js";
import { conditionOf, hasNews } from "./condition.js";
import type { Render } from "./inbox.js";
import { Loop } from "./loop.js";
import { newMachine, type Action, type Machine, type Result, type Settings } from "./machine.js";
import { Reporter, type ReporterParts } from "./reporter.js";
import type { FilePlan } from "./resolve.js";
import type { Source } from "./source.js";
import { NO_STATE } from "./state.js";

/** The files that this node should run now. */
export interface Update {
  readonly side: SideName;
  readonly revision: string;
  readonly files: Files;
  /** Says that they are in use and working. Until then the node counts as still updating, and no stage passes. */
  healthy(): void;
  /** Says that they do not work, now or at any later time. The next update is the files to go back to. */
  fail(message: string): void;
}

export interface FollowParts extends ReporterParts {
  readonly source: Source;
  readonly render: Render;
  /** Hears why the node is holding, and of trouble in reading or reporting. */
  readonly onWarning?: ((message: string) => void) | undefined;
}

const IN_MEMORY: Omit<Settings, "node"> = {
  mode: "follow",
  bootId: "",
  join: "apply",
  drift: "report",
  probeEveryMs: Infinity,
  probeTimeoutMs: 0,
  needsHooks: () => false,
};

/** The agent's rules, with a state that lasts as long as the loop. */
export async function* followSource(parts: FollowParts, outer?: AbortSignal): AsyncGenerator<Update, void> {
  const { node, source, clock } = parts;
  const stop = new AbortController();
  const abort = () => stop.abort();
  const [programWakeup, machineWakeup] = [new Wakeup(), new Wakeup()];
  /** The plan that the program should run, the one that it was last given, and what it has said of that one. */
  let offered: FilePlan | undefined;
  let given: FilePlan | undefined;
  let verdict: { problem: Problem } | undefined;

  const warn = sayOnce((message) => parts.onWarning?.(message));

  async function perform(action: Action, signal: AbortSignal): Promise<Result> {
    if (action.kind === "read") {
      const files = given?.files ?? NO_FILES;
      return { found: new Map([...files].map(([name, bytes]) => [name, { bytes, access: { mode: 0 } }])) };
    }
    if (action.kind === "reload") {
      const { side, revision, key, rendered } = action.plan;
      // What the program said of one attempt proves nothing about the next, so it gets the same files again.
      const isRetry = side === "new" && given?.side === "new" && key !== given.key;
      offered = revision === given?.revision && rendered === given.rendered && !isRetry ? given : action.plan;
      programWakeup.notify();
    }
    if (action.kind !== "probe") return {};
    while ((offered !== given || !verdict) && !signal.aborted) await machineWakeup.wait(clock, Infinity, signal);
    return verdict ?? {};
  }

  function observe(machine: Machine): void {
    if (!hasNews(machine)) return;
    const { choice, from } = machine.reading;
    if (from?.view.snapshot ?? from?.view.error) warn(choice.kind === "hold" ? choice.reason.message : from.view.error);
    reporter.publish(machine, conditionOf(machine));
  }

  function judge(plan: FilePlan, problem: Problem): void {
    const { pending, running } = loop.machine.state;
    const candidateHasFailed = (pending ?? running)?.side === "new" && verdict?.problem !== undefined;
    if (plan !== given || candidateHasFailed) return;
    verdict = { problem };
    machineWakeup.notify();
    loop.checkNow();
  }

  const reporter = new Reporter(parts, (error) => warn(`Cannot report: ${String(error)}`));
  const performer = { perform, observe, render: parts.render, save: () => Promise.resolve() };
  const loop = new Loop(newMachine({ ...IN_MEMORY, node }, NO_STATE), source, clock, performer);
  outer?.addEventListener("abort", abort);
  if (outer?.aborted) abort();
  const following = reporter.during(stop.signal, (signal) => loop.run(signal));
  following.catch(abort);
  try {
    while (!stop.signal.aborted) {
      const plan = offered;
      if (plan && plan !== given) {
        [given, verdict] = [plan, undefined];
        const { side, revision, files } = plan;
        yield { side, revision, files, healthy: () => judge(plan, undefined), fail: (message) => judge(plan, message) };
      } else await programWakeup.wait(clock, Infinity, stop.signal);
    }
  } finally {
    outer?.removeEventListener("abort", abort);
    abort();
    await following;
  }
}
