// Performs what `step` asks for, and tells it what happened. It decides nothing.
import { scoped, Wakeup, type Clock } from "../base/clock.js";
import { Inbox, type Render } from "./inbox.js";
import { reasonForError, type Action, type Machine, type Observation, type Result } from "./machine.js";
import type { Source } from "./source.js";
import type { State } from "./state.js";
import { step } from "./step.js";

/** The node as the machine acts on it: a disk and a service, or a program that follows in memory. */
export interface Performer {
  readonly render: Render;
  /** Ends soon after the signal aborts. */
  perform(action: Action, signal: AbortSignal): Promise<Result>;
  /** Is given the state after every step. */
  save(state: State): Promise<void>;
  /** Is given the machine after every step, once the state has been saved. */
  observe(machine: Machine, before: Machine): void;
}

interface Job {
  readonly stop?: AbortController;
  readonly ended?: Promise<void>;
}

const ENDED: Job = {};

/** These are quick, and nothing else may touch the disk meanwhile, so the loop waits for them. */
const DISK_ACTIONS: readonly Action["kind"][] = ["read", "prepare", "write"];
const NEVER_STOPPED = new AbortController().signal;
/** The record gets a moment to arrive, so that a restart does not begin by reporting that there is none. */
const FIRST_WAIT_MS = 3000;

export class Loop {
  private readonly wakeup = new Wakeup();
  private readonly inbox: Inbox;
  private readonly jobs = new Map<Action, Job>();
  private readonly finished: NonNullable<Observation["finished"]>[] = [];
  private checkAsked = false;

  constructor(
    public machine: Machine,
    private readonly source: Source,
    private readonly clock: Clock,
    private readonly performer: Performer,
  ) {
    this.inbox = new Inbox(machine.settings.node, source, clock, performer.render, this.wakeup.notify);
  }

  checkNow(): void {
    this.checkAsked = true;
    this.wakeup.notify();
  }

  /** Follows the record until the signal aborts. */
  run(outer: AbortSignal): Promise<void> {
    return scoped(outer, async (signal) => {
      void this.source.watch(this.inbox, signal);
      await this.wakeup.wait(this.clock, FIRST_WAIT_MS, signal);
      await this.stepUntil(() => false, signal);
    });
  }

  /** Reads the record once, and goes on until there is nothing to do but wait. */
  async once(signal: AbortSignal): Promise<void> {
    await this.source.read().then(
      (snapshot) => this.inbox.see(snapshot),
      (error: unknown) => this.inbox.trouble(error),
    );
    const { inbox } = this;
    const isIdle = ({ phase, afterHook, reading }: Machine) =>
      phase.name === "settled" && !afterHook && !inbox.isFetching && reading.from?.view === inbox.view;
    await this.stepUntil(isIdle, signal);
  }

  private async stepUntil(isDone: (machine: Machine) => boolean, signal: AbortSignal): Promise<void> {
    const { clock, inbox, performer } = this;
    // A shutdown never comes between saving the journal and starting the reload.
    while (!signal.aborted || this.machine.action?.kind === "prepare" || this.machine.action?.kind === "write") {
      const before = this.machine;
      const news = { view: inbox.view, finished: this.finished.shift(), checkNow: this.checkAsked };
      this.checkAsked = false;
      const time = { nowMs: clock.elapsedMs(), wallMs: clock.wallMs?.(), random: clock.random() };
      const machine = (this.machine = step(before, { ...news, ...time }));
      const wanted = [machine.action, machine.afterHook].filter((action) => action !== undefined);

      for (const action of this.jobs.keys()) if (!wanted.includes(action)) await this.end(action);
      await performer.save(machine.state);
      performer.observe(machine, before);
      for (const action of wanted) if (!this.jobs.has(action)) await this.start(action);

      const fetchAtMs = inbox.fetch(machine.reading.missing);
      if (isDone(machine)) break;
      const waitMs = Math.min(machine.wakeAtMs, fetchAtMs) - clock.elapsedMs();
      if (this.finished.length === 0) await this.wakeup.wait(clock, Math.max(waitMs, 10), signal);
    }
    // Half a restart is worse than a whole one, so a shutdown waits for a reload.
    for (const [action, { ended }] of this.jobs) await (action.kind === "reload" ? ended : this.end(action));
  }

  private async start(action: Action): Promise<void> {
    if (DISK_ACTIONS.includes(action.kind)) return this.perform(action, NEVER_STOPPED);
    const stop = new AbortController();
    this.jobs.set(action, { stop, ended: this.perform(action, stop.signal).then(this.wakeup.notify) });
  }

  private async perform(action: Action, signal: AbortSignal): Promise<void> {
    const result = await this.performer
      .perform(action, signal)
      .catch((error: unknown) => ({ error: reasonForError(action.kind, error) }));
    this.jobs.set(action, ENDED);
    this.finished.push({ action, result });
  }

  /** Stops a job unless it has ended, and waits for it, so that two hooks never overlap by accident. */
  private async end(action: Action): Promise<void> {
    const job = this.jobs.get(action);
    job?.stop?.abort();
    await job?.ended;
    this.jobs.delete(action);
  }
}
