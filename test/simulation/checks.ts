// What must hold after every step. Only a write of the record or a load by a service can break any of it, so each of
// those is judged as it happens, from what the world did and not from what the engine believes.
import { bucket } from "../../engine/bucket/index.js";
import { filesUnder, type ConfigMap } from "../../engine/record/configmap.js";
import { decodeRecord } from "../../engine/record/codec.js";
import type { HeardReport } from "../../engine/record/report.js";
import { revisionOf } from "../../engine/record/files.js";
import { attemptId, phaseOf, type RolloutRecord } from "../../engine/record/record.js";
import { describeConfig } from "./configs.js";
import type { Machine } from "./machine.js";
import type { World } from "./world.js";

/** The most that a driver's view of the fleet can lag while its watches work. */
const LAG_MS = 10_000;
const CLOCK_ERROR_MS = 1000;
const NOTHING = revisionOf(new Map());

export class Checks {
  private record: RolloutRecord | undefined;
  private readonly published = new Set([NOTHING]);
  /** For each revision, the ways in which a node may have come by it. */
  private readonly grants = new Map<string, ((machine: Machine) => boolean)[]>([[NOTHING, [() => true]]]);
  private readonly firstLoadMs = new Map<Machine, number>();
  private readonly reports = new Map<string, HeardReport[]>();

  constructor(private readonly world: World) {}

  private require(holds: unknown, promise: string, detail: () => string): void {
    if (!holds) this.world.fail(new Error(`${promise}: ${detail()}`));
  }

  private grant(revision: string, to: (machine: Machine) => boolean): void {
    this.grants.set(revision, [...(this.grants.get(revision) ?? []), to]);
  }

  onReport(report: HeardReport): void {
    if (!this.reports.has(report.node)) this.reports.set(report.node, []);
    this.reports.get(report.node).push(report);
  }

  onLoad(machine: Machine): void {
    const revision = revisionOf(machine.loaded);
    const what = () => `${machine.name} loaded ${describeConfig(machine.loaded)}`;
    this.require(this.published.has(revision), "whole", () => `${what()}, which is a mix`);
    this.require(
      this.grants.get(revision)?.some((to) => to(machine)),
      "bounded",
      () => `${what()}, which never selected it`,
    );
    if (revision !== NOTHING && !this.firstLoadMs.has(machine)) this.firstLoadMs.set(machine, this.world.time.nowMs);
  }

  onRecord(configMap: ConfigMap): void {
    const { time, writer } = this.world;
    for (const side of ["old.", "new."]) this.published.add(revisionOf(filesUnder(side, configMap)));
    const [before, record] = [this.record, decodeRecord(configMap).record];
    this.record = record;
    if (!record) return;
    const { old, new: candidate, salt } = record.meta;
    const selected = ({ name }: Machine) => candidate !== undefined && bucket(name, salt) < record.cutoff;
    // A candidate goes to those that it selects, and they may fall back to its old side. Any other node comes by an old
    // side only if it is new to the fleet.
    for (const { revision } of [old, candidate ?? old]) {
      this.published.add(revision);
      this.grant(revision, selected);
    }
    const nowMs = time.nowMs;
    if (!before || before.meta.old.revision !== old.revision)
      this.grant(old.revision, (machine) => (this.firstLoadMs.get(machine) ?? Infinity) >= nowMs);
    if (writer !== "driver" || !before) return;

    const rises = record.cutoff > before.cutoff || !candidate;
    const stopped = phaseOf(before) !== "progressing" || (candidate && attemptId(before) !== attemptId(record));
    this.require(
      !stopped || (!rises && phaseOf(record) !== "progressing"),
      "rollback",
      () => `a driver went on from ${phaseOf(before)}`,
    );
    const leftStage = !candidate || record.meta.progress?.stage > (before.meta.progress?.stage ?? Infinity);
    if (leftStage && before.cutoff > 0) this.requireEvidence(before);
    if (record.cutoff > before.cutoff) this.requirePace(before, record);
  }

  /** The nodes that a driver cannot have overlooked or set apart, between two cutoffs. */
  private steady({ meta }: RolloutRecord, from: number, to: number): Machine[] {
    const { machines, epochMs, store } = this.world;
    const knownMs = ({ name, joinedMs }: Machine) =>
      store.nodes ? epochMs + joinedMs : this.reports.get(name)?.[0].heardMs;
    return machines.filter((machine) => {
      const place = bucket(machine.name, meta.salt);
      const isKnown = knownMs(machine) < Date.parse(meta.started) - LAG_MS;
      return place >= from && place < to && isKnown && !machine.left && !machine.everDown;
    });
  }

  private said({ name }: Machine, record: RolloutRecord, ...states: string[]): HeardReport[] {
    const attempt = attemptId(record);
    return (this.reports.get(name) ?? []).filter(
      (report) => report.attempt === attempt && states.includes(report.state),
    );
  }

  private requireEvidence(record: RolloutRecord): void {
    const { store, strategy, machines } = this.world;
    const bakingMs = Date.parse(record.meta.progress?.baking);
    this.require(
      store.now() - bakingMs >= parseFloat(strategy.bake) - CLOCK_ERROR_MS,
      "evidence",
      () => "a stage did not bake",
    );
    const vouches = (machine: Machine) =>
      this.said(machine, record, "ready").some(({ heardMs }) => heardMs >= bakingMs);
    this.require(machines.some(vouches), "evidence", () => "a stage passed with no node heard from");
    const nodes = this.steady(record, 0, record.cutoff);
    const unheard = nodes.filter((machine) => !vouches(machine));
    this.require(
      unheard.length <= strategy.maxMissing + strategy.maxFailures,
      "evidence",
      () => `a stage passed without ${unheard.map(({ name }) => name)}`,
    );
    const hasFailed = ({ name }: Machine) => {
      const reports = this.reports.get(name) ?? [];
      const lately = reports.slice(
        Math.max(
          0,
          reports.findLastIndex(({ heardMs }) => heardMs < store.now() - LAG_MS),
        ),
      );
      return (
        lately[0]?.heardMs < store.now() - LAG_MS &&
        lately.every(({ state, attempt }) => state === "failed" && attempt === attemptId(record))
      );
    };
    this.require(
      nodes.filter(hasFailed).length <= strategy.maxFailures,
      "evidence",
      () => "a stage passed over failed nodes",
    );
  }

  private requirePace(before: RolloutRecord, record: RolloutRecord): void {
    const { strategy, store } = this.world;
    const admitted = this.steady(record, before.cutoff, record.cutoff);
    const unsettled = this.steady(record, 0, before.cutoff).filter(
      (machine) => this.said(machine, record, "ready", "failed").length === 0,
    );
    if (admitted.length === 0) return;
    const flying = [...unsettled, ...admitted];
    const names = () => `in flight together: ${flying.map(({ name }) => name)}`;
    this.require(
      flying.length <= strategy.maxInFlight + Math.min(strategy.maxMissing, unsettled.length),
      "pacing",
      names,
    );
    const adds = store.nodes && admitted.some(({ controlPlane }) => controlPlane);
    this.require(!adds || flying.filter(({ controlPlane }) => controlPlane).length === 1, "pacing", names);
  }
}
