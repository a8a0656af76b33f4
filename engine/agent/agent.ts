// The machine on a node: its actions are performed on a disk and a service.
import { withDeadline } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import type { DrainMark } from "../fleet/drain-mark.js";
import { parseRef } from "../fleet/group.js";
import { rootsOf, TARGET } from "../layout/node-files.js";
import type { Service } from "../presets/service.js";
import { shortRevision } from "../record/files.js";
import type { Ref } from "../record/record.js";
import { NOT_CHECKED, type Report } from "../record/report.js";
import { conditionOf, hasNews, type Condition } from "./condition.js";
import type { Disk } from "./disk.js";
import { eventsOf, type AgentEvent } from "./events.js";
import { LAST_GOOD } from "./fallback.js";
import type { Render } from "./inbox.js";
import { Loop } from "./loop.js";
import { newMachine, type Action, type Disrupting, type Machine, type Result, type Settings } from "./machine.js";
import { Reporter, type ReporterParts } from "./reporter.js";
import { mayRetire } from "./retiring.js";
import { Roots, type Root } from "./roots.js";
import type { Source } from "./source.js";
import type { State } from "./state.js";
import { Workspace } from "./workspace.js";

export type { AgentEvent };

export interface DrainParts extends Pick<Disrupting, "drainedBy" | "timeoutMs" | "freshUntilMs"> {
  /** Reads the mark on this node's own Node. */
  readonly readMark?: (() => Promise<DrainMark | undefined>) | undefined;
}

const WITHOUT_CLUSTER: DrainParts = { drainedBy: "hooks", timeoutMs: 900_000, freshUntilMs: -Infinity };
const READ_MARK_MS = 15_000;
/** A reboot command can be killed by the shutdown that it began, so its failure is believed only after this long. */
const SHUTDOWN_MS = 10_000;

/** Given the names that the agent manages, returns the report's `inventory`. */
export type TakeInventory = (managed: readonly string[]) => Promise<string>;

/** Everything that an agent touches is handed to it. */
export interface AgentParts extends Omit<Settings, "mode" | "hold" | "needsHooks" | "disrupting">, ReporterParts {
  readonly drains?: DrainParts | undefined;
  readonly source: Source;
  readonly disk: Disk;
  readonly targetDir: string;
  readonly stateDir: string;
  readonly service: Service;
  /** Beside the target, by name. */
  readonly roots?: ReadonlyMap<string, Root> | undefined;
  readonly render: Render;
  readonly takeInventory?: TakeInventory | undefined;
  /** For the report. It may be known only after a while. */
  readonly sandboxImage?: (() => string | undefined) | undefined;
  readonly boot?: boolean | undefined;
  readonly onEvent?: ((event: AgentEvent) => void) | undefined;
  /** Its record is being uninstalled, and it has nothing left to do. */
  readonly onRetired?: (() => void) | undefined;
}

/** How a single pass ended. */
export interface PassResult extends Condition {
  readonly node: string;
  readonly outcome: "on-side" | "reverted" | "holding" | "unfinished";
}

/** Keeps one node on its side. */
export class Agent {
  private readonly workspace: Workspace;
  private readonly roots: Roots;
  private readonly reporter: Reporter;
  /** The machine when it last knew how it was. */
  private machine: Machine | undefined;
  private reverted = false;
  private inventory: { text?: string | undefined; of?: State["running"]; dueAtMs: number } = { dueAtMs: -Infinity };
  private lastEditMs = -Infinity;
  private readonly said = new Map<string, string>();

  constructor(private readonly parts: AgentParts) {
    const others = [...(parts.roots ?? [])];
    const rootDirs = new Map(others.map(([name, { directory }]) => [name, directory]));
    this.workspace = new Workspace(parts.disk, parts.targetDir, parts.stateDir, rootDirs);
    const target = { directory: parts.targetDir, service: parts.service };
    this.roots = new Roots(new Map([[TARGET, target], ...others]), this.workspace);
    this.reporter = new Reporter(parts, (error) =>
      this.sayOnce("warn", "report", `Cannot report: ${messageOf(error)}`),
    );
  }

  /** The latest report, sent or not, and the record that it is about. */
  get latest(): { readonly ref: Ref; readonly report: Report } | undefined {
    return this.reporter.latest;
  }

  /** Whether the service is well on a side of the record. */
  get isSettled(): boolean {
    if (!this.machine) return false;
    const { state, reading, phase, unhealthy } = this.machine;
    const isOnSide = !state.pending && state.running?.proven === true && state.running.key !== LAST_GOOD;
    return isOnSide && reading.choice.kind === "take" && !("plan" in phase) && unhealthy === undefined;
  }

  /** Resolves once the signal has aborted and any reload has finished. */
  async run(outer: AbortSignal): Promise<void> {
    const loop = await this.open();
    await this.reporter.during(outer, (signal) => loop.run(signal));
  }

  /** One pass. If the record cannot be read, the node still completes or reverts what it had begun. */
  async once(outer?: AbortSignal): Promise<PassResult> {
    const loop = await this.open();
    await this.reporter.during(outer, (signal) => loop.once(signal));
    const condition = this.conditionOf(loop.machine);
    return { node: this.parts.node, outcome: this.outcomeOf(condition), ...condition };
  }

  private outcomeOf({ state, reason }: Condition): PassResult["outcome"] {
    if (state === "failed" || this.reverted) return "reverted";
    if (["disk", "agent-error", "reload-failed", "reboot-failed"].includes(reason ?? "")) return "unfinished";
    if (state === "applying" && !this.parts.boot) return "unfinished";
    if (state === "holding" || reason === "unhealthy-before") return "holding";
    return "on-side";
  }

  private async open(): Promise<Loop> {
    const { parts, workspace } = this;
    const { state, damage, hold, wasDamaged } = await workspace.open();
    if (damage !== undefined) this.sayOnce("warn", "state", damage);
    const former = parseRef(state.record ?? "");
    if (former) this.reporter.leave(former);

    const { before, after } = parts.service;
    const settings: Settings = {
      ...parts,
      mode: parts.boot ? "boot" : "agent",
      hold,
      join: wasDamaged ? "hold" : parts.join,
      needsHooks: (changed) => (before ?? after) !== undefined && this.roots.disrupts(changed),
      disrupting: {
        ...(parts.drains ?? WITHOUT_CLUSTER),
        // A node whose state was damaged is not a new one.
        ...(wasDamaged && { freshUntilMs: -Infinity }),
        canReboot: parts.service.reboot !== undefined,
        of: (plan, leaving) => this.roots.disruptionOf(plan, leaving),
      },
    };
    return new Loop(newMachine(settings, state), parts.source, parts.clock, {
      render: parts.render,
      perform: (action, signal) => this.perform(action, signal),
      save: (next) => workspace.save(next).then(() => this.renewInventory(next)),
      observe: (machine, last) => this.observe(machine, last),
    });
  }

  /** After each change, so that it goes in the report of that change, and otherwise once in each report interval. */
  private async renewInventory({ running, pending, managed }: State): Promise<void> {
    const { takeInventory, clock, reportEveryMs, idleReportEveryMs = reportEveryMs } = this.parts;
    const last = this.inventory;
    if (!takeInventory || pending || (running === last.of && clock.elapsedMs() < last.dueAtMs)) return;
    const text = await takeInventory(managed).catch(() => undefined);
    const nowMs = clock.elapsedMs();
    const wasEdited = last.text !== undefined && text !== last.text && running === last.of;
    // Files that some other program keeps changing must not make an idle node report often.
    // One edit does not delay the next look, because this one may have caught it half done.
    const keepsChanging = wasEdited && nowMs - this.lastEditMs < 2 * idleReportEveryMs;
    if (wasEdited) this.lastEditMs = nowMs;
    this.inventory = { text, of: running, dueAtMs: nowMs + (keepsChanging ? idleReportEveryMs : reportEveryMs) };
  }

  private async perform(action: Action, signal: AbortSignal): Promise<Result> {
    const { workspace, roots } = this;
    const { service } = this.parts;
    switch (action.kind) {
      case "read":
        return workspace.read(action.names);
      case "validate":
      case "reload":
      case "verify":
        return { problem: await roots[action.kind](action.plan, signal) };
      case "prepare":
        await workspace.prepare(action.plan, action.journal, action.journalBack);
        return {};
      case "write":
        await workspace.write(action.plan);
        if (this.parts.boot && rootsOf(action.plan.changed).includes(TARGET)) await service.beforeStart?.();
        return {};
      case "probe":
        return { problem: await roots.probe(signal) };
      case "before":
        return { problem: await service.before?.(roots.changeOf(action.plan, TARGET), signal) };
      case "after":
        return { problem: await service.after?.(signal) };
      case "read-mark":
        return this.readMark(signal);
      case "reboot":
        return this.reboot(signal);
    }
  }

  private readMark(signal: AbortSignal): Promise<Result> {
    const { clock, drains } = this.parts;
    return withDeadline(clock, READ_MARK_MS, "The API server", signal, async () => drains?.readMark?.()).then(
      (mark) => ({ mark }),
      (error: unknown) => ({ problem: `Cannot read its Node: ${messageOf(error)}` }),
    );
  }

  /** It ends only if the machine stays up. */
  private async reboot(signal: AbortSignal): Promise<Result> {
    const { clock, service, drains = WITHOUT_CLUSTER } = this.parts;
    const problem = await service.reboot?.(signal);
    await clock.sleep(problem === undefined ? drains.timeoutMs : Math.min(SHUTDOWN_MS, drains.timeoutMs), signal);
    return { problem };
  }

  private conditionOf(machine: Machine): Condition {
    const condition = conditionOf(machine, this.workspace.saveError);
    const hasNothingToSay = condition.state === "ready" && condition.reason === undefined;
    const message = hasNothingToSay ? this.roots.unchecked(condition.revision ?? "") : undefined;
    return message === undefined ? condition : { ...condition, reason: NOT_CHECKED, message };
  }

  private observe(machine: Machine, before: Machine): void {
    for (const event of eventsOf(before, machine)) {
      if (event.event === "failed") this.reverted ||= machine.state.failures.at(-1)?.blameless === false;
      this.parts.onEvent?.(event);
    }
    const error = machine.reading.from?.view.error;
    if (error !== undefined) this.sayOnce("warn", "source", `Cannot read the record: ${error}`);
    if (!hasNews(machine)) return;

    this.machine = machine;
    const condition = this.conditionOf(machine);
    const { service } = this.parts;
    const facts = { sizing: service.sizing?.(), unread: service.unread?.(), inventory: this.inventory.text };
    this.reporter.publish(machine, {
      ...condition,
      ...facts,
      own: this.roots.riskyValues(),
      sandboxImage: this.parts.sandboxImage?.(),
    });
    if (mayRetire(machine)) this.parts.onRetired?.();
    if (condition.state === "applying") return;
    const { state, side = "old", revision = "", message } = condition;
    const words = message ?? `On the ${side} side (${shortRevision(revision)}).`;
    this.sayOnce(state === "ready" ? "info" : "warn", "condition", `${state}: ${words}`);
  }

  /** Says a thing once, however long it stays so. */
  private sayOnce(level: AgentEvent["level"], event: AgentEvent["event"], message: string): void {
    if (this.said.get(event) !== message) this.parts.onEvent?.({ level, event, message });
    this.said.set(event, message);
  }
}
