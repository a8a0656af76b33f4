// Keeps one task running for each watched ConfigMap that needs one.
import { backoffMs, Wakeup, type Clock } from "../base/clock.js";
import type { ConfigMap } from "../record/configmap.js";
import { HashrollError, messageOf } from "../base/errors.js";
import { liveConfigMaps } from "../store/live.js";
import type { Store } from "../store/store.js";
import type { Notify } from "./notice.js";

export interface SupervisorParts {
  readonly store: Store;
  readonly clock: Clock;
  /** Undefined stands for all of them. */
  readonly namespaces: readonly (string | undefined)[];
  readonly notify: Notify;
  readonly signal: AbortSignal;
}

export interface Job {
  readonly configMap: ConfigMap;
  /** A job that has ended is run again only once this differs, or a while after it threw. */
  readonly version: string;
  run(): Promise<void>;
}

interface LastRun {
  readonly version: string;
  readonly failures: number;
  readonly complaint?: string;
  readonly againAtMs: number;
}

const RECHECK_MS = 1000;

/** `jobsOf` names the jobs for the ConfigMaps that have `label`. Jobs of one key never overlap. */
export async function supervise(
  { store, clock, namespaces, notify, signal }: SupervisorParts,
  label: string,
  jobsOf: (configMaps: ConfigMap[]) => Map<string, Job>,
): Promise<void> {
  const wakeup = new Wakeup();
  const watches = namespaces.map((namespace) => {
    const live = liveConfigMaps(wakeup.notify);
    void store.watchAll(namespace, label, live, signal);
    return live;
  });
  const running = new Map<string, Promise<void>>();
  const lastRuns = new Map<string, LastRun>();

  async function runJob(key: string, job: Job, last: LastRun | undefined): Promise<void> {
    const { version } = job;
    try {
      await job.run();
      lastRuns.set(key, { version, failures: 0, againAtMs: Infinity });
    } catch (error) {
      const [failures, complaint] = [(last?.failures ?? 0) + 1, messageOf(error)];
      const againAtMs = clock.elapsedMs() + RECHECK_MS + backoffMs(clock, failures, 1000, 60_000);
      lastRuns.set(key, { version, failures, complaint, againAtMs });
      if (signal.aborted || complaint === last?.complaint) return;
      const refusal = error instanceof HashrollError && error.kind !== "unavailable";
      const next = refusal && error.next !== undefined ? ` Next: ${error.next}` : "";
      const { namespace, name, uid } = job.configMap.metadata;
      const about = { namespace, name, uid };
      notify({ level: "warn", event: refusal ? "refused" : "trouble", message: complaint + next, about });
    }
  }

  let known = { versions: "", jobs: new Map<string, Job>(), trouble: "" };
  for (; !signal.aborted; await wakeup.wait(clock, RECHECK_MS, signal)) {
    const trouble = watches.flatMap(({ error }) => (error === undefined ? [] : messageOf(error))).join(" ");
    if (trouble && trouble !== known.trouble) notify({ level: "warn", event: "trouble", message: trouble });
    const versions = watches.map(({ version }) => version).join();
    const jobs = versions === known.versions ? known.jobs : jobsOf(watches.flatMap(({ items }) => [...items.values()]));
    known = { versions, jobs, trouble };
    for (const key of lastRuns.keys()) if (!jobs.has(key)) lastRuns.delete(key);
    for (const [key, job] of jobs) {
      const last = lastRuns.get(key)?.version === job.version ? lastRuns.get(key) : undefined;
      if (running.has(key) || (last && clock.elapsedMs() < last.againAtMs)) continue;
      const release = () => {
        running.delete(key);
        wakeup.notify();
      };
      running.set(key, runJob(key, job, last).finally(release));
    }
  }
  await Promise.all(running.values());
}
