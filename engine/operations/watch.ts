import { scoped } from "../base/clock.js";
import { decodeLedger, ledgerRef } from "../gates/ledger.js";
import { FleetCache } from "../health/fleet-cache.js";
import { StoreMonitor } from "../health/store-monitor.js";
import { HashrollError, messageOf } from "../base/errors.js";
import { FEEDS_LABEL } from "../record/desired.js";
import { feedsOf, gitStatusOf } from "../status/git.js";
import { attemptId } from "../record/record.js";
import { statusOf, type Observation, type Status } from "../status/status.js";
import type { ConfigMap } from "../record/configmap.js";
import { failuresIn, historyRef } from "../store/history.js";
import { liveConfigMaps } from "../store/live.js";
import { load, requireRecord, type Target } from "../store/target.js";

export interface Watched extends Pick<Observation, "record" | "health"> {
  readonly status: Status;
  readonly history: ConfigMap | undefined;
  /** Why this may be out of date; undefined while every watch is current. */
  readonly stale: string | undefined;
}

export interface WatchOptions {
  readonly signal: AbortSignal;
}

const TICK_MS = 1000;

/** Calls `see` on each change and every second, until the signal aborts. Rejects only if the record cannot be read at first. */
export async function watchRecord(
  target: Target,
  options: WatchOptions,
  see: (watched: Watched) => void,
): Promise<void> {
  const { store, ref, clock } = target;
  let loaded = await load(target);
  await scoped(options.signal, async (signal) => {
    const shared = StoreMonitor.join(target, signal);
    const fleet = new FleetCache(target, shared.nodeWatch);
    const records = liveConfigMaps(fleet.wakeup.notify);
    const ledgers = liveConfigMaps(fleet.wakeup.notify);
    const histories = liveConfigMaps(fleet.wakeup.notify);
    const desired = liveConfigMaps(fleet.wakeup.notify);
    void fleet.watch(signal);
    void store.watch(ref, records, signal);
    void store.watch(ledgerRef(ref), ledgers, signal);
    void store.watch(historyRef(ref), histories, signal);
    void store.watchAll(ref.namespace, FEEDS_LABEL, desired, signal);

    // While nothing can be heard, time stands still. Otherwise every report would age, and every node turn silent.
    let lastCurrentMs: number | undefined;
    for (; !signal.aborted; await fleet.wakeup.wait(clock, TICK_MS, signal)) {
      const { behind } = fleet;
      let problem = records.error ?? behind?.error ?? shared.silence;
      try {
        const latest = records.first;
        if (records.synced && latest !== loaded.configMap) loaded = requireRecord(target, latest);
      } catch (error) {
        if (!(error instanceof HashrollError)) throw error;
        problem = error;
      }
      if (!behind && (problem === undefined || lastCurrentMs === undefined)) lastCurrentMs = store.now();
      const everCurrent = lastCurrentMs !== undefined;
      const nowMs = lastCurrentMs ?? store.now();
      if (!everCurrent && problem === undefined) continue;

      const { record } = loaded;
      const stale = problem === undefined ? undefined : messageOf(problem);
      const ledger = decodeLedger(ledgers.first, attemptId(record));
      const warnings = stale === undefined ? [] : [`This may be out of date: ${stale}`];
      const health = everCurrent ? fleet.health(record, { down: ledger?.down }, nowMs) : undefined;
      const history = histories.first;
      const failures = [...failuresIn(history), ...fleet.failures(record)];
      const git = gitStatusOf({ record, feeds: feedsOf(ref, desired.items.values()), history });
      const status = statusOf(target, { record, health, failures, ledger, git, warnings }, nowMs);
      see({ record, health, history, status, stale });
      await clock.sleep(100 + (health?.nodes.length ?? 0) / 50, signal);
    }
  });
}

/** `status`, kept up to date by watches. */
export function watchStatus(target: Target, signal: AbortSignal, see: (status: Status) => void): Promise<void> {
  return watchRecord(target, { signal }, ({ status }) => see(status));
}
