// Works out the record that a new candidate makes, or refuses it. Writes nothing.
import { blankConfigMap, type ConfigMap } from "../record/configmap.js";
import { decodeRecord, encodeRecord, requireRoom, requireSendable } from "../record/codec.js";
import { encodeRevision, revisionName } from "../record/revision.js";
import type { StrategySpec } from "../record/strategy-schema.js";
import { plural } from "../base/text.js";
import { type DriveOptions } from "../driver/drive.js";
import { badInput, refused } from "../base/errors.js";
import type { FleetNode } from "../fleet/node.js";
import { chooseSalt } from "../fleet/salt.js";
import { LIMITS } from "../base/limits.js";
import { NO_FILES, revisionOf, shortRevision, totalBytes, type Files } from "../record/files.js";
import { emptyRecord, liveCutoff, type RolloutRecord } from "../record/record.js";
import { formatPercent } from "../record/share.js";
import { mergeStrategy, resolveStrategy } from "../record/strategy.js";
import { beginAttempt, logged, requireSeals, resealOld } from "../record/transitions.js";
import { filesOf } from "../store/archive.js";
import type { FleetCache } from "../health/fleet-cache.js";
import { stampOf, unusableRecord, type Target } from "../store/target.js";
import type { Change } from "../store/write.js";
import { requireExpected, type WriteOptions } from "./change.js";
import { withScope, type ScopeOptions } from "./scope.js";

export interface StartOptions extends WriteOptions, ScopeOptions, Pick<DriveOptions, "signal" | "onStatus"> {
  readonly salt?: number | undefined;
  /** Laid over the record's standing strategy, for this candidate. */
  readonly strategy?: StrategySpec | undefined;
  /** Make `strategy` the standing one, in place of the last. */
  readonly saveStrategy?: boolean | undefined;
  /** Displace a candidate that is above 0%, or seal an edited record again. */
  readonly replace?: boolean | undefined;
  /** Displace it in one write, not in slices. */
  readonly now?: boolean | undefined;
  /** Allow a candidate that equals the old side, so that nodes which are holding rejoin. */
  readonly reapply?: boolean | undefined;
  /** Have the controller drive it. */
  readonly auto?: boolean | undefined;
  /** Keep both sides in ConfigMaps of their own. By default a record stays as it is. */
  readonly byReference?: boolean | undefined;
  /** Names what this came from, and makes starting the same thing twice in a row do nothing. */
  readonly source?: string | undefined;
}

/** What `start` builds on: the record, a blank one if there is none, or with `replace` what is left of a broken one. */
function baseRecord(target: Target, current: ConfigMap | undefined, replace = false): RolloutRecord {
  if (!current) return emptyRecord();
  const decoded = decodeRecord(current);
  if (decoded.record) return decoded.record;
  const { "rollout.json": _, ...data } = current.data ?? {};
  const salvaged = decodeRecord({ ...current, data: { ...data, percent: "0" } }).record;
  if (!replace || decoded.unusable.code !== "broken" || !salvaged) throw unusableRecord(target.ref, decoded.unusable);
  return salvaged;
}

function saltFor({ clock }: Target, nodes: readonly FleetNode[] | undefined, spec: StrategySpec) {
  const from = Math.floor(clock.random() * 2 ** 32);
  if (!nodes?.length) return { salt: from, warnings: [] };
  const { stages, spread } = resolveStrategy(spec);
  const shares = stages.map(({ share }) => share);
  const { salt, unmet } = chooseSalt(nodes, shares, spread, from);
  return { salt, warnings: unmet.map(({ message }) => message) };
}

function requireStorable(namespace: string, files: Files): void {
  if (totalBytes(files) > LIMITS.recordBytes) {
    const sizes = `${plural(totalBytes(files), "byte")}, and one side can hold ${plural(LIMITS.recordBytes, "byte")} (1 MiB)`;
    throw badInput("too-large", `The files are too large: ${sizes}.`, { next: "Split them between records." });
  }
  requireSendable(encodeRevision(namespace, files), "Split them between records.");
}

/** For a record that Git feeds: the revisions that were rolled back, other than to make way or to be started now. */
function rejectedOf({ meta }: RolloutRecord, starting: string): string[] | undefined {
  if (meta.source === undefined) return undefined;
  const rolledBack = meta.new && meta.phase === "rolled-back" && meta.reason?.code !== "replaced";
  return [...(meta.rejected ?? []), ...(rolledBack ? [shortRevision(meta.new.revision)] : [])]
    .filter((each) => each !== shortRevision(starting))
    .slice(-LIMITS.keptRevisions);
}

export async function draft(
  target: Target,
  current: ConfigMap | undefined,
  files: Files,
  options: StartOptions,
  fleet: FleetCache,
  action: string,
): Promise<Change> {
  const record = baseRecord(target, current, options.replace);
  const revision = revisionOf(files);
  if (options.source !== undefined && options.source === record.meta.source) return { before: record, after: record };
  requireExpected(record, options.expect);
  if (!options.replace) requireSeals(record);
  if (liveCutoff(record) > 0 && !options.replace) {
    const at = formatPercent(record.cutoff);
    const which =
      revision === record.meta.new?.revision
        ? "This candidate is already"
        : `The candidate ${shortRevision(record.meta.new?.revision ?? "")} is`;
    throw refused("in-progress", `${which} at ${at}.`, {
      next: `rollout run to finish it, or rollout ${action} --replace to take its nodes back and begin anew`,
    });
  }
  const base = withScope(resealOld(record), options);
  const resealed = base.meta.old.revision !== record.meta.old.revision;
  if (revision === base.meta.old.revision && !options.reapply) {
    const why = `These files are the same as the old side (${shortRevision(revision)}), so there is nothing to roll out.`;
    throw refused("no-change", why, {
      next: `To stage them anyway, for nodes that are holding: rollout ${action} --reapply`,
    });
  }

  const byReference = options.byReference ?? base.meta.old.ref !== undefined;
  const oldIsStored = byReference && base.meta.old.ref !== undefined;
  const old = oldIsStored ? undefined : await filesOf(target, base, "old");
  const standing = options.saveStrategy ? mergeStrategy(undefined, options.strategy) : base.meta.standing;
  const spec = mergeStrategy(standing, options.strategy);
  const { salt, warnings } =
    options.salt === undefined ? saltFor(target, fleet.members(base.meta), spec) : { salt: options.salt, warnings: [] };
  const refOf = (of: string) => (byReference ? revisionName(of) : undefined);
  const changes = {
    salt,
    old: { ...base.meta.old, ref: oldIsStored ? base.meta.old.ref : refOf(base.meta.old.revision) },
    new: { revision, ref: refOf(revision) },
    standing,
    strategy: Object.keys(spec).length > 0 ? spec : undefined,
    auto: options.auto ? true : undefined,
    source: options.source ?? base.meta.source,
    rejected: rejectedOf(record, revision),
  };
  const inline = byReference ? { old: NO_FILES, new: NO_FILES } : { old: old ?? NO_FILES, new: files };
  const stamp = stampOf(target);
  const after = logged({ ...beginAttempt(base, changes, stamp), files: inline }, stamp, action);
  if (byReference) requireStorable(target.ref.namespace, files);
  requireRoom(after, encodeRecord(after, current ?? blankConfigMap(target.ref, "record")));

  if (resealed)
    warnings.push(
      "The old side was sealed as edited. Nodes keep the files they have until this candidate selects them.",
    );
  if (files.size === 0) warnings.push("The candidate has no files: it removes every file that the old side manages.");
  const outside = byReference ? [...(old ? [["old", old] as const] : []), ["new", files] as const] : [];
  return { before: record, after, byReference: outside, warnings };
}
