import { backoffMs, type Clock } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import type { Seal } from "../record/record.js";
import type { RecordView } from "./reading.js";
import type { Snapshot, Source, Watcher } from "./source.js";

/** Collects what comes from the source, and fetches sides that are held by reference without holding anything up. */
export class Inbox implements Watcher {
  view: RecordView;
  isFetching = false;
  private failed: { revision: string; failures: number; retryAtMs: number } | undefined;

  constructor(
    private readonly source: Source,
    private readonly clock: Clock,
    private readonly onChange: () => void,
  ) {
    this.view = { fetched: source.fetch && new Map() };
  }

  see(snapshot: Snapshot): void {
    this.update({ snapshot, error: undefined });
  }

  trouble(error: unknown): void {
    this.update({ error: messageOf(error) });
  }

  /** Begins a fetch if one is due. Returns when to ask again. */
  fetch(seal: Seal | undefined): number {
    const namespace = this.view.snapshot?.ref?.namespace;
    if (!seal || namespace === undefined || !this.source.fetch || this.isFetching) return Infinity;
    const { revision } = seal;
    const last = this.failed?.revision === revision ? this.failed : undefined;
    if (last && this.clock.elapsedMs() < last.retryAtMs) return last.retryAtMs;

    this.isFetching = true;
    const fetching = this.source.fetch(namespace, seal).catch(messageOf);
    void fetching.then((answer = `the ConfigMap ${seal.ref ?? ""} is missing or altered.`) => {
      this.isFetching = false;
      const failures = (last?.failures ?? 0) + 1;
      const retryAtMs = this.clock.elapsedMs() + backoffMs(this.clock, failures, 1000, 60_000);
      this.failed = typeof answer === "string" ? { revision, failures, retryAtMs } : undefined;
      // A record has two sides, so one earlier answer is all that can still be of use.
      const other = [...(this.view.fetched ?? [])].filter(([each]) => each !== revision).slice(-1);
      this.update({ fetched: new Map([...other, [revision, answer]]) });
    });
    return Infinity;
  }

  private update(changes: RecordView): void {
    this.view = { ...this.view, ...changes };
    this.onChange();
  }
}
