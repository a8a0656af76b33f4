import { blankConfigMap } from "../record/configmap.js";
import { encodeRecord, isRecord, requireRoom } from "../record/codec.js";
import { isFresh, type HeardReport } from "../record/report.js";
import type { StrategySpec } from "../record/strategy-schema.js";
import { listSome, plural } from "../base/text.js";
import { refused } from "../base/errors.js";
import { requirePinSelectors } from "../fleet/pins.js";
import { NO_FILES, revisionOf, type Files } from "../record/files.js";
import { emptyRecord, formatRef, handWritten } from "../record/record.js";
import { mergeStrategy } from "../record/strategy.js";
import { amend, logged, withDetails } from "../record/transitions.js";
import { readFleet } from "../health/fleet-cache.js";
import { refuseIfDeleted } from "../store/copy.js";
import { stampOf, type Target } from "../store/target.js";
import { writeRecord } from "../store/write.js";
import { writerFor } from "../store/writer.js";
import { requireExpected, written, type WriteOptions, type Written } from "./change.js";
import { requireSound, type CheckOptions } from "./check-config.js";
import { withConfig } from "./config.js";
import { withScope, type ScopeOptions } from "./scope.js";

export interface InitOptions extends WriteOptions, CheckOptions, ScopeOptions {
  /** The default strategy: what every candidate of this record begins with. */
  readonly strategy?: StrategySpec | undefined;
  /** Create it although agents are already waiting for it, or it was deleted and could be restored. */
  readonly force?: boolean | undefined;
}

/** Creates the record with these files as the old side. Never overwrites anything. */
export async function init(target: Target, config: Files = NO_FILES, given: InitOptions = {}): Promise<Written> {
  const [files, options] = withConfig(config, given);
  const warnings = await requireSound(target, files, options);
  const writer = writerFor(target, options);
  const { store, ref } = writer;
  const spec = mergeStrategy(undefined, options.strategy);
  requirePinSelectors(spec);
  const standing = Object.keys(spec).length > 0 ? spec : undefined;
  const unsealed = withScope(handWritten(0, { old: files, new: NO_FILES }), options);
  requireExpected(unsealed, options.expect);
  const fleet = await readFleet(writer, { need: "reports", tolerant: true });

  const outcome = await writeRecord(writer, async (current) => {
    if (current) {
      const what = isRecord(current) ? "The record" : "A ConfigMap that is not a record,";
      throw refused("exists", `${what} ${formatRef(ref)} already exists in ${store.location}.`, {
        next: isRecord(current) ? "rollout start PATH" : "Choose another name with --name.",
      });
    }
    if (!options.force) await refuseIfDeleted(writer);
    // An old side reaches every node at once, so it must be what they already run.
    const live = fleet.presentReports().filter((report) => isFresh(report, store.now()));
    const differs = ({ revision = revisionOf(NO_FILES) }: HeardReport) => revision !== unsealed.meta.old.revision;
    const changing = live.filter(differs).map(({ node }) => node);
    if (changing.length > 0 && !options.force) {
      const who = `${plural(changing.length, "agent")} (${listSome(changing.sort())})`;
      const harm = files.size > 0 ? "would take these files all at once" : "would lose their files at a rollback";
      throw refused("would-change-fleet", `${who} ${harm}.`, {
        next: "Stage them instead: rollout start PATH",
      });
    }
    const created = logged(amend(unsealed, { standing }), stampOf(writer), "init");
    const after = withDetails(created, { forced: options.force });
    requireRoom(after, encodeRecord(after, blankConfigMap(ref, "record")));
    return { before: emptyRecord(), after, warnings };
  });
  return written(writer, "init", outcome, fleet);
}
