import { backoffMs, Wakeup, scoped, type Clock } from "../base/clock.js";
import type { Report } from "../record/report.js";
import { listSome } from "../base/text.js";
import { messageOf } from "../base/errors.js";
import { NO_FILES, shortRevision, type Files } from "../record/files.js";
import type { Ref } from "../record/record.js";
import { VERSION } from "../base/version.js";
import { apply, persist, type Bench } from "./apply.js";
import { holdFor, type Choice } from "./choice.js";
import { conditionOf, type Condition, type Vitals } from "./condition.js";
import type { Disk } from "./disk.js";
import { desired, failureOf, settled, withFailure } from "./fallback.js";
import { Intake } from "./intake.js";
import { Reporter, type SendReport } from "./reporter.js";
import type { Service } from "../presets/service.js";
import type { Source } from "./source.js";
import { cachedFiles, type Aim } from "./state.js";
import { Workspace } from "./workspace.js";

export interface AgentEvent {
  readonly level: "info" | "warn";
  readonly event: "condition" | "applying" | "applied" | "failed" | "drift" | "source" | "report" | "state";
  readonly message: string;
}

/** Everything that an agent touches is handed to it. */
export interface AgentParts {
  /** Already trimmed and in lower case. */
  readonly node: string;
  readonly source: Source;
  readonly disk: Disk;
  readonly targetDir: string;
  readonly stateDir: string;
  readonly service: Service;
  readonly clock: Clock;
  readonly send?: SendReport | undefined;
  readonly bootId: string;
  readonly reportEveryMs: number;
  readonly probeEveryMs: number;
  readonly probeTimeoutMs: number;
  /** With no state and files unlike the old side: take the old side, or keep them until a candidate selects the node. */
  readonly join: "apply" | "hold";
  readonly drift: "repair" | "report";
  readonly boot?: boolean | undefined;
  readonly onEvent?: ((event: AgentEvent) => void) | undefined;
}

/** How a single pass ended. */
export interface PassResult extends Condition {
  readonly node: string;
  readonly outcome: "on-side" | "reverted" | "holding" | "unfinished";
}

/** A candidate whose apply has been cut short this often is taken to be the cause. */
const MAX_TRIES = 3;
/** Candidate, old side, last good, and a retry of each: a pass that needs more is flapping. */
const MAX_MOVES = 8;
const LAST_REPORT_MS = 5000;

/** Keeps one node on its side. */
export class Agent {
  private readonly wakeup = new Wakeup();
  private readonly workspace: Workspace;
  private readonly intake: Intake;
  private readonly reporter: Reporter;
  private readonly vitals: Vitals = {
    working: false,
    unhealthy: undefined,
    obstacle: undefined,
    drift: [],
    repaired: [],
  };
  private choice: Choice = holdFor("starting", "The agent is starting.");
  private holdsOnJoin = false;
  private checkAtMs = 0;
  private retry = { key: "", failures: 0, atMs: 0 };
  private reverted = false;
  private readonly said = new Map<string, string>();

  constructor(private readonly parts: AgentParts) {
    this.workspace = new Workspace(parts.disk, parts.targetDir, parts.stateDir);
    this.intake = new Intake(parts.source, parts.node, parts.clock, this.wakeup.notify);
    this.reporter = new Reporter(parts.send, parts.clock, (error) =>
      this.say("warn", "report", `Cannot report: ${messageOf(error)}`),
    );
  }

  /** The latest report, sent or not, and the record that it is about. */
  get latest(): { readonly ref: Ref; readonly report: Report } | undefined {
    return this.reporter.latest;
  }

  /** Whether the service is well on a side of the record. */
  get isSettled(): boolean {
    const { pending, running } = this.workspace.state;
    const onSide = !pending && running?.proven === true && running.key !== "last-good";
    return onSide && this.choice.kind === "take" && !this.vitals.working && this.vitals.unhealthy === undefined;
  }

  /** Resolves once the signal has aborted and any reload has finished. */
  run(outer: AbortSignal): Promise<void> {
    return this.session(outer, async (signal) => {
      const { source, clock } = this.parts;
      void source.watch(this.intake, signal);
      // The record gets a moment to arrive, so that a restart does not begin by reporting that there is none.
      await this.wakeup.wait(clock, 3000, signal);
      while (!signal.aborted) {
        await this.pass(signal);
        const wakeMs = Math.min(this.checkAtMs, this.vitals.obstacle ? this.retry.atMs : Infinity);
        await this.wakeup.wait(clock, Math.max(wakeMs - clock.elapsedMs(), 10), signal);
      }
    });
  }

  /** One pass. If the record cannot be read, the node still completes or reverts what it had begun. */
  once(outer?: AbortSignal): Promise<PassResult> {
    return this.session(outer, async (signal) => {
      await this.parts.source.read().then(
        (sighting) => this.intake.see(sighting),
        (error: unknown) => this.intake.trouble(error),
      );
      await this.pass(signal);
      const condition = conditionOf(this.workspace.state, this.choice, this.vitals);
      return { node: this.parts.node, outcome: this.outcomeOf(condition), ...condition };
    });
  }

  private outcomeOf({ state, reason }: Condition): PassResult["outcome"] {
    if (state === "failed" || this.reverted) return "reverted";
    if (reason === "disk" || reason === "reload-failed" || (state === "applying" && !this.parts.boot))
      return "unfinished";
    if (state === "holding" || reason === "unhealthy-before") return "holding";
    return "on-side";
  }

  private async session<T>(outer: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { workspace, reporter, parts } = this;
    const damage = await workspace.open();
    if (damage !== undefined) this.say("warn", "state", damage);
    this.holdsOnJoin = parts.join === "hold" || (await workspace.wasDamaged());
    const [namespace, name] = workspace.state.record?.split("/") ?? [];
    if (namespace !== undefined && name !== undefined) reporter.leave({ namespace, name });

    let reporting: Promise<void> | undefined;
    const result = await scoped(outer, (signal) => {
      reporting = reporter.run(signal);
      return work(signal);
    });
    await reporting;
    await scoped(undefined, (signal) =>
      Promise.race([reporter.flush({ stopped: true }, signal), parts.clock.sleep(LAST_REPORT_MS, signal)]),
    );
    return result;
  }

  private async pass(signal: AbortSignal): Promise<void> {
    try {
      for (let moves = 0; moves < MAX_MOVES && (await this.move(signal)); moves++);
      await this.workspace.flush();
    } catch (error) {
      if (signal.aborted) return;
      this.block("disk", { code: "disk", message: `Cannot use the disk: ${messageOf(error)}` });
    } finally {
      this.vitals.working = false;
    }
    if (this.intake.error !== undefined) this.say("warn", "source", `Cannot read the record: ${this.intake.error}`);
    this.publish();
  }

  /** Does the next thing that needs doing. Returns whether that may have left more to do. */
  private async move(signal: AbortSignal): Promise<boolean> {
    const { workspace, vitals, parts } = this;
    await this.judgeInterruption();
    const { aim, files } = await this.decide();
    const { pending, running, afterOwed } = workspace.state;
    const waiting = (key: string) =>
      vitals.obstacle !== undefined && this.retry.key === key && parts.clock.elapsedMs() < this.retry.atMs;
    if (!aim) return this.rest();

    if (aim.side === "old" && !pending && running?.revision === aim.revision && running.key !== aim.key) {
      // A promotion: the same files under another name.
      await workspace.note(settled(workspace.state, aim, running.proven && vitals.unhealthy === undefined));
      return true;
    }
    const astray = pending
      ? !(parts.boot && pending.loaded && pending.key === aim.key && pending.boot === parts.bootId)
      : running?.key !== aim.key;
    if (astray && !waiting(aim.key)) return this.applyAim(aim, files, signal);
    if (pending || parts.boot) return this.rest();

    if (afterOwed && !waiting("after")) {
      const problem = await parts.service.after?.(signal);
      signal.throwIfAborted();
      if (problem !== undefined) this.block("after", { code: "after-failed", message: problem });
      else await workspace.note({ ...workspace.state, afterOwed: undefined });
    }
    if (!astray && !workspace.state.afterOwed && !waiting(aim.key)) vitals.obstacle = undefined;
    return running !== undefined && parts.clock.elapsedMs() >= this.checkAtMs
      ? this.check(running, signal)
      : !running && this.rest();
  }

  private rest(): false {
    this.checkAtMs = this.parts.clock.elapsedMs() + this.parts.probeEveryMs;
    return false;
  }

  /** A reboot in the middle of trying a candidate, or dying at it again and again, counts as its failure. */
  private async judgeInterruption(): Promise<void> {
    const { state } = this.workspace;
    const { pending } = state;
    if (pending?.side !== "new" || failureOf(state, pending)) return;
    const rebooted = pending.boot !== this.parts.bootId;
    if (!rebooted && pending.tries < MAX_TRIES) return;
    const message = rebooted
      ? "The node rebooted while it was trying the candidate."
      : `Applying the candidate was cut short ${MAX_TRIES} times.`;
    await this.workspace.note(withFailure(state, pending, { code: "interrupted", message }, false));
    this.onFailure(pending);
  }

  private async decide(): Promise<{ aim: Aim | undefined; files: Files }> {
    const { workspace, intake } = this;
    const joining = { hold: this.holdsOnJoin, differences: (files: Files) => workspace.differences(files) };
    const { choice, state, candidate } = await intake.decide(workspace.state, joining);
    this.choice = choice;
    // Only noted: the journal is written in the same file, so no candidate goes live before the old side is on disk.
    if (state !== workspace.state) await workspace.note(state);
    const aim = desired(workspace.state, choice, intake.error === undefined);
    return { aim, files: (aim && (cachedFiles(workspace.state, aim.revision) ?? candidate)) ?? NO_FILES };
  }

  private async applyAim(aim: Aim, files: Files, signal: AbortSignal): Promise<boolean> {
    const { vitals } = this;
    const what = `${aim.key === "last-good" ? "the files that last ran well" : `the ${aim.side} side`} (${shortRevision(aim.revision)})`;
    const applied = await apply(this.bench(signal, what), aim, files);
    vitals.working = false;
    if (applied.outcome === "stuck") {
      this.block(aim.key, applied.reason);
      return true;
    }
    vitals.obstacle = undefined;
    if (applied.outcome === "failed") this.onFailure(aim);
    if (applied.outcome === "live") {
      Object.assign(vitals, { unhealthy: applied.unhealthy, drift: [], repaired: [] });
      this.parts.onEvent?.({ level: "info", event: "applied", message: `Running ${what}.` });
      // Soon, since a service that reloads in the background may have answered the first probe with its old config.
      this.checkAtMs = this.parts.clock.elapsedMs() + Math.min(this.parts.probeEveryMs, 1000);
    }
    return true;
  }

  /** The regular look at a node that is where it should be: drift first, so that a local edit is not blamed on a side. */
  private async check(running: Aim & { proven: boolean }, signal: AbortSignal): Promise<boolean> {
    const { workspace, vitals, parts } = this;
    this.rest();
    const files = cachedFiles(workspace.state, running.revision) ?? NO_FILES;
    const drift = (vitals.drift = await workspace.differences(files));
    if (drift.length > 0) this.say("warn", "drift", `Edited locally: ${listSome(drift)}.`);
    else this.said.delete("drift");
    if (drift.length > 0 && parts.drift === "repair" && this.choice.kind === "take" && !vitals.obstacle) {
      await this.applyAim({ side: running.side, revision: running.revision, key: running.key }, files, signal);
      if (vitals.drift.length === 0) vitals.repaired = drift;
      this.said.delete("drift");
      return true;
    }

    const probe = () => parts.service.probe?.(signal);
    const doubt = (problem: string) => {
      vitals.unhealthy = problem;
      this.publish();
    };
    vitals.unhealthy = running.side === "new" ? await persist(this.bench(signal, ""), probe, doubt) : await probe();
    signal.throwIfAborted();
    const { state } = workspace;
    if (vitals.unhealthy !== undefined) {
      if (running.side === "old") return false;
      await workspace.note(withFailure(state, running, { code: "probe-failed", message: vitals.unhealthy }, false));
      this.onFailure(running);
      return true;
    }
    const failures = state.failures.filter(({ blameless }) => !blameless);
    const news = failures.length < state.failures.length || !running.proven;
    if (news) await workspace.note(settled({ ...state, failures }, running, true));
    return news;
  }

  private bench(signal: AbortSignal, what: string): Bench {
    const { service, clock, bootId, boot = false, probeTimeoutMs } = this.parts;
    const stillWanted = async (aim: Aim) => (await this.decide()).aim?.key === aim.key;
    const onWork = (changed: readonly string[]) => {
      this.vitals.working = true;
      if (changed.length > 0)
        this.parts.onEvent?.({ level: "info", event: "applying", message: `Applying ${what}: ${listSome(changed)}.` });
      this.publish();
    };
    return { workspace: this.workspace, service, clock, signal, bootId, boot, probeTimeoutMs, stillWanted, onWork };
  }

  private onFailure(aim: Aim): void {
    const failure = failureOf(this.workspace.state, aim);
    this.reverted ||= failure?.blameless === false;
    this.parts.onEvent?.({
      level: "warn",
      event: "failed",
      message: `Giving up the ${aim.side} side (${shortRevision(aim.revision)}): ${failure?.message ?? ""}`,
    });
  }

  private block(key: string, obstacle: NonNullable<Vitals["obstacle"]>): void {
    const { clock } = this.parts;
    const failures = this.vitals.obstacle && this.retry.key === key ? this.retry.failures + 1 : 1;
    this.retry = { key, failures, atMs: clock.elapsedMs() + 500 + backoffMs(clock, failures, 500, 60_000) };
    this.vitals.obstacle = obstacle;
    this.rest();
  }

  private publish(): void {
    const { node, reportEveryMs } = this.parts;
    const condition = conditionOf(this.workspace.state, this.choice, this.vitals);
    const ref = this.choice.kind === "take" ? this.choice.ref : (this.intake.sighting?.ref ?? this.latest?.ref);
    if (ref) this.reporter.publish(ref, { format: 1, node, ...condition, version: VERSION, everyMs: reportEveryMs });
    if (condition.state === "applying") return;
    const words =
      condition.message ?? `On the ${condition.side ?? "old"} side (${shortRevision(condition.revision ?? "")}).`;
    this.say(condition.state === "ready" ? "info" : "warn", "condition", `${condition.state}: ${words}`);
  }

  /** Says a thing once, however long it stays so. */
  private say(level: AgentEvent["level"], event: AgentEvent["event"], message: string): void {
    if (this.said.get(event) !== message) this.parts.onEvent?.({ level, event, message });
    this.said.set(event, message);
  }
}
