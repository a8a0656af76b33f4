// Works out the record that a new candidate makes, or refuses it. Writes nothing.
import { blankConfigMap, type ConfigMap } from "../record/configmap.js";
import { decodeRecord, encodeRecord, requireRoom, requireSendable } from "../record/codec.js";
import { encodeRevision, revisionName } from "../record/revision.js";
import type { StrategySpec } from "../record/strategy-schema.js";
import { plural } from "../base/text.js";
import type { DriveOptions } from "../driver/reconcile.js";
import { disruptionOf } from "../presets/disruption.js";
import { withDisruption } from "../record/disruption.js";
import { badInput, refused, tryTo } from "../base/errors.js";
import { askedPins, canTest, withCanaries, type Candidate } from "../fleet/canaries.js";
import type { FleetNode } from "../fleet/node.js";
import { asksForPins, requirePinSelectors, resolvePins, type PinOptions } from "../fleet/pins.js";
import { chooseSalt } from "../fleet/salt.js";
import { LIMITS } from "../base/limits.js";
import { NO_FILES, revisionOf, shortRevision, totalBytes, type Files } from "../record/files.js";
import {
  BY_REFERENCE,
  brokenSides,
  emptyRecord,
  isMarkedBad,
  liveCutoff,
  oldSideIsLost,
  sealOf,
  type RolloutRecord,
} from "../record/record.js";
import type { Pins } from "../record/pins.js";
import { formatPercent } from "../record/share.js";
import { isUntried } from "../record/state.js";
import { describeDroppedGates, mergeStrategy, resolveStrategy } from "../record/strategy.js";
import {
  amend,
  beginAttempt,
  logged,
  requireNotMarkedBad,
  requireSeals,
  requireUnfrozen,
} from "../record/transitions.js";
import { holdForWave } from "../record/holds.js";
import { LOST_OLD_SIDE } from "../status/status.js";
import { filesOf, knownFiles } from "../store/archive.js";
import { copyRef, recordIn, refuseIfDeleted } from "../store/copy.js";
import type { FleetCache } from "../health/fleet-cache.js";
import { stampOf, unusableRecord, type Target } from "../store/target.js";
import type { RecordChange } from "../store/write.js";
import { requireExpected, type WriteOptions } from "./change.js";
import type { CheckOptions } from "./check-config.js";
import { failedBefore, type FailedBefore } from "./failed-before.js";
import { fleetKinds, kindWarnings, requireSomeNodeRenders, withEveryKindFirst } from "./kinds.js";
import { recoverOldSide, type Recovery } from "./old-side.js";
import { oldAgentWarnings } from "./pinning.js";
import { requireSameFolders, withScope, type ScopeOptions } from "./scope.js";

export interface StartOptions
  extends WriteOptions, CheckOptions, ScopeOptions, PinOptions, Pick<DriveOptions, "signal" | "onStatus"> {
  readonly salt?: number | undefined;
  /** Laid over the record's default strategy, for this candidate. */
  readonly strategy?: StrategySpec | undefined;
  /** Lay `strategy` over the default one for later candidates too. */
  readonly saveStrategy?: boolean | undefined;
  /** Displace a candidate that is above 0%, or start again on a record that was edited or restored. */
  readonly replace?: boolean | undefined;
  /** Displace it in one write, not in slices. */
  readonly now?: boolean | undefined;
  /** Allow a candidate that equals the old side, so that nodes which are holding rejoin. */
  readonly reapply?: boolean | undefined;
  /** Do nothing if these files are the candidate or the old side already, and refuse ones that are marked bad. */
  readonly ifChanged?: boolean | undefined;
  /** Have the controller drive it. */
  readonly auto?: boolean | undefined;
  /** Keep both sides in ConfigMaps of their own. By default a record stays as it is. */
  readonly byReference?: boolean | undefined;
  /** Names what this came from, and makes starting the same thing twice in a row do nothing. */
  readonly source?: string | undefined;
  /** Names the clusters of earlier waves. The candidate then waits at 0% until `runWaves` reaches this cluster. */
  readonly after?: string | undefined;
}

interface Base extends Pick<Recovery, "found"> {
  readonly record: RolloutRecord;
}

/** What `start` builds on: the record, a blank one if there is none, or with `replace` what is left of a broken one. */
async function baseRecord(target: Target, current: ConfigMap | undefined, replace = false): Promise<Base> {
  if (!current) return { record: emptyRecord(), found: "missing" };
  const decoded = decodeRecord(current);
  if (decoded.record) return { record: decoded.record, found: "readable" };
  const { "rollout.json": _, ...data } = current.data ?? {};
  const salvaged = decodeRecord({ ...current, data: { ...data, percent: "0" } }).record;
  if (!replace || decoded.unusable.code !== "broken" || !salvaged) throw unusableRecord(target.ref, decoded.unusable);
  // The copy still says whom the record is for, how its rollouts go, and which configs were bad.
  const copy = await target.store.get(copyRef(target.ref));
  const { selector, group, standing, marks } = ((copy && recordIn(copy)) ?? salvaged).meta;
  return { record: amend(salvaged, { selector, group, standing, marks }), found: "salvaged" };
}

/** Only a cluster says which nodes there are now, and which are Ready. */
export const hasLiveNodes = ({ store, fleet }: Target) => store.nodes !== undefined && fleet === undefined;

function saltFor({ clock }: Target, nodes: readonly FleetNode[] | undefined, spec: StrategySpec, pins?: Pins) {
  const from = Math.floor(clock.random() * 2 ** 32);
  if (!nodes?.length) return { salt: from, warnings: [] };
  const { stages, spread } = resolveStrategy(spec);
  const shares = stages.map(({ share }) => share);
  const { salt, unmet } = chooseSalt(nodes, shares, spread, from, pins);
  return { salt, warnings: unmet.map(({ message }) => message) };
}

/** The salt picks the first canaries. Once those are pinned, another salt is chosen for the nodes that are left. */
function orderFor(
  target: Target,
  fleet: readonly Candidate[] | undefined,
  spec: StrategySpec,
  pins?: Pins,
  kept?: number,
) {
  const nodes = fleet?.map(({ node }) => node);
  const salted = (pins?: Pins) =>
    kept === undefined ? saltFor(target, nodes, spec, pins) : { salt: kept, warnings: [] };
  const unpinned = { ...salted(pins), pins };
  const [first] = resolveStrategy(spec).stages;
  if (!fleet || !first || !hasLiveNodes(target)) return { ...unpinned, canaries: undefined };
  const order = withCanaries(unpinned, first.share, fleet, target.store.now());
  return order === unpinned ? { ...unpinned, canaries: 0 } : { ...order, ...salted(order.pins) };
}

function requireStorable(namespace: string, files: Files): void {
  if (totalBytes(files) > LIMITS.recordBytes) {
    const sizes = `${plural(totalBytes(files), "byte")}, and one side can hold ${plural(LIMITS.recordBytes, "byte")} (1 MiB)`;
    throw badInput("too-large", `The files are too large: ${sizes}.`, { next: "Split them between records." });
  }
  requireSendable(encodeRevision(namespace, files), "Split them between records.");
}

/** A default strategy that this release cannot read can be replaced, but not built on. */
function defaultStrategyOf({ meta }: RolloutRecord, replaceable: boolean | undefined): StrategySpec {
  const read = () => mergeStrategy(meta.standing, undefined);
  return replaceable ? (tryTo(read) ?? {}) : read();
}

/** Whether `next` would only begin again, with another salt, an attempt that has not yet reached anyone. */
function repeats(record: RolloutRecord, next: RolloutRecord): boolean {
  const intent = ({ meta }: RolloutRecord) =>
    JSON.stringify([
      meta.old.revision,
      meta.old.ref,
      meta.new?.revision,
      meta.new?.ref,
      askedPins(meta),
      meta.standing,
      meta.strategy,
      meta.auto,
      meta.selector,
      meta.group,
      meta.source,
    ]);
  return isUntried(record) && brokenSides(record).length === 0 && intent(record) === intent(next);
}

/** An attempt that has reached nobody hands its skip on to the next. That counts only if the files are the same. */
function skipToKeep(record: RolloutRecord) {
  const { skip, attempt } = record.meta;
  return skip?.attempt === attempt && isUntried(record) ? { ...skip, attempt: attempt + 1 } : skip;
}

/** Whether these files are a side of the record already, and it needs no mending. */
function hasSide(record: RolloutRecord, revision: string): boolean {
  const isWhole = brokenSides(record).length === 0;
  if (revision === record.meta.new?.revision) return isWhole;
  return isWhole && revision === record.meta.old.revision && !oldSideIsLost(record);
}

/** Where no agent is heard from, as with a fleet file alone, one node is as able as another. */
function namesOfAble(fleet: readonly Candidate[], nowMs: number): Set<string> {
  const able = fleet.filter((each) => canTest(each, nowMs));
  return new Set((able.length > 0 ? able : fleet).map(({ node }) => node.name));
}

/** The nodes that were pinned first when these files failed go first again, unless other pins are asked for. */
function pinsToAsk(
  options: PinOptions,
  spec: StrategySpec,
  earlier: FailedBefore | undefined,
  able: ReadonlySet<string>,
) {
  if (!earlier?.first || asksForPins(options, spec)) return options;
  return { first: earlier.first.filter((name) => able.has(name)) };
}

export async function draft(
  target: Target,
  current: ConfigMap | undefined,
  files: Files,
  options: StartOptions,
  fleet: FleetCache,
  action: string,
): Promise<RecordChange> {
  if (!current && !options.reapply) await refuseIfDeleted(target);
  const { record, found } = await baseRecord(target, current, options.replace);
  const revision = revisionOf(files);
  if (options.source !== undefined && options.source === record.meta.source) return { before: record, after: record };
  if (options.ifChanged && revision !== record.meta.new?.revision) requireNotMarkedBad(record, revision);
  if (options.ifChanged && found === "readable" && hasSide(record, revision)) return { before: record, after: record };
  requireExpected(record, options.expect);
  requireUnfrozen(record);
  if (options.source !== undefined) requireNotMarkedBad(record, revision);
  if (!options.replace) requireSeals(record);
  if (liveCutoff(record) > 0 && !options.replace) {
    const at = formatPercent(record.cutoff);
    const which =
      revision === record.meta.new?.revision
        ? "This candidate is already"
        : `The candidate ${shortRevision(record.meta.new?.revision ?? "")} is`;
    throw refused("in-progress", `${which} at ${at}.`, {
      next: `To finish it: rollout run. To take its nodes back and begin anew: rollout ${action === "undo" ? "undo" : "start PATH"} --replace`,
    });
  }
  const recovered = await recoverOldSide(target, record, fleet, { found, files, reapply: options.reapply ?? false });
  const base = withScope(recovered, options);
  if (revision === base.meta.old.revision && recovered === record && !options.reapply) {
    const why = `These files are the same as the old side (${shortRevision(revision)}), so there is nothing to roll out.`;
    throw refused("no-change", why, {
      next: `To stage them anyway, for nodes that are holding: rollout ${action === "undo" ? "undo" : "start PATH"} --reapply`,
    });
  }

  const byReference = options.byReference ?? record.meta.requires.includes(BY_REFERENCE);
  const lost = oldSideIsLost(base);
  const oldIsStored = byReference && base.meta.old.ref !== undefined;
  // The old side's files, unless they are to stay where they are.
  const old = lost || oldIsStored ? undefined : await filesOf(target, base, "old");
  const defaults = defaultStrategyOf(base, options.saveStrategy);
  const spec = mergeStrategy(defaults, options.strategy);
  requirePinSelectors(spec);
  const nodes = fleet.members(base.meta);
  const isComplete = nodes !== undefined && (target.fleet ?? target.store.nodes) !== undefined;
  const earlier = await failedBefore(target, record, revision, fleet);
  const heard = nodes?.map((node) => ({ node, report: fleet.reports.items.get(node.name) }));
  const able = namesOfAble(heard ?? [], target.store.now());
  const asked = options.salt === undefined ? pinsToAsk(options, spec, earlier, able) : options;
  const { pins: named, warnings: pinWarnings } = resolvePins(asked, spec, { nodes, isComplete });
  const oldFiles = old ?? (await knownFiles(target, base, "old"));
  requireSameFolders(oldFiles, files);
  const kinds = fleetKinds(fleet, base.meta, oldFiles, files);
  requireSomeNodeRenders(kinds);
  // Whoever gives the salt has chosen the order.
  const given = options.salt === undefined ? undefined : { salt: options.salt, pins: named, canaries: undefined };
  const withKinds = kinds && nodes ? withEveryKindFirst(named, kinds.kinds, able, nodes) : named;
  const { warnings, ...order } = given
    ? { ...given, warnings: [] }
    : orderFor(target, heard, spec, withKinds, earlier?.salt);
  const refOf = (of: string) => (byReference ? revisionName(of) : undefined);
  const changes = {
    ...order,
    old: {
      ...base.meta.old,
      ...(old && { uses: sealOf(old).uses }),
      ref: old ? refOf(base.meta.old.revision) : base.meta.old.ref,
      lost: lost || undefined,
    },
    new: withDisruption({ ...sealOf(files), ref: refOf(revision) }, disruptionOf(oldFiles, files)),
    standing: options.saveStrategy ? spec : base.meta.standing,
    strategy: Object.keys(spec).length > 0 ? spec : undefined,
    auto: options.auto ? true : undefined,
    source: options.source ?? base.meta.source,
    skip: skipToKeep(record),
  };
  const inlined = (side: Files) => (byReference ? NO_FILES : side);
  const inline = { old: old ? inlined(old) : base.files.old, new: inlined(files) };
  const stamp = stampOf(target);
  const begun = logged({ ...beginAttempt(base, changes, stamp), files: inline }, stamp, action);
  const after = options.after === undefined ? begun : holdForWave(begun, options.after);
  // A way out that is typed twice must not choose other canaries. A plain `start` of the same files is how to do that.
  const isWayOut = options.replace === true || action === "undo";
  if (isWayOut && options.salt === undefined && repeats(record, after)) return { before: record, after: record };
  if (byReference) requireStorable(target.ref.namespace, files);
  requireRoom(after, encodeRecord(after, current ?? blankConfigMap(target.ref, "record")));

  if (earlier) warnings.push(earlier.message);
  if (earlier?.salt === order.salt)
    warnings.push("It keeps its salt, to reach the same nodes first. For others: --salt N");
  warnings.push(...pinWarnings, ...oldAgentWarnings(after, fleet), ...kindWarnings(after, fleet, kinds, files));
  const dropped = describeDroppedGates(defaults, spec);
  if (dropped !== undefined) warnings.push(dropped);
  if (isMarkedBad(record, revision))
    warnings.push(`${shortRevision(revision)} was reverted as bad. See: rollout history`);
  if (lost) warnings.push(LOST_OLD_SIDE);
  else if (brokenSides(record).includes("old")) warnings.push("The edit of the old side was undone.");
  if (files.size === 0) warnings.push("The candidate has no files: it removes every file that the old side manages.");
  const outside = byReference ? [...(old ? [["old", old] as const] : []), ["new", files] as const] : [];
  return { before: record, after, byReference: outside, warnings };
}
