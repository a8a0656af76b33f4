// Writes what became of Git's files on the desired ConfigMap, the one object that Argo CD and Flux look at.
import { isDeepStrictEqual } from "node:util";
import { Wakeup } from "../base/clock.js";
import { HashrollError, hasCode } from "../base/errors.js";
import { sayOnce } from "../base/say-once.js";
import { isRecordName } from "../fleet/group.js";
import { decodeRecord } from "../record/codec.js";
import { contentBytes, type ConfigMap } from "../record/configmap.js";
import { annotationsFromGit, fedRef, OUTCOME_PREFIX } from "../record/desired.js";
import type { Ref, RolloutRecord } from "../record/record.js";
import { readGit, type GitStatus } from "../status/git.js";
import { LOST_RACE } from "../store/commit.js";
import type { SupervisorParts } from "./supervise.js";

/** An object's annotations hold 256 KiB, and `kubectl apply` keeps a copy of the files there too. */
const OBSERVED_BYTES = 64 * 1024;
const RETRY_MS = 10_000;

/**
 * The data that an outcome is about. A ConfigMap has no generation and a health check cannot hash, so only a copy
 * lets it tell that the last commit's "promoted" says nothing of this one.
 */
function observed({ data = {} }: ConfigMap): string | undefined {
  const keys = Object.keys(data).sort();
  if (keys.length === 0 || contentBytes({ data }) > OBSERVED_BYTES) return undefined;
  return [keys.length, ...keys.map((key) => `<${key}>${data[key] ?? ""}</${key}>`)].join("\n");
}

export function withOutcome(desired: ConfigMap, { outcome, message }: GitStatus): ConfigMap {
  const annotations = annotationsFromGit(desired);
  for (const [name, value] of Object.entries({ outcome, message, observed: observed(desired) }))
    if (value !== undefined) annotations[OUTCOME_PREFIX + name] = value;
  return { ...desired, metadata: { ...desired.metadata, annotations } };
}

export interface OutcomeParts extends SupervisorParts {
  /** Hears of the outcome for every record that Git feeds, by namespace/name, even one that does not exist yet. */
  readonly onGit?: ((outcomes: ReadonlyMap<string, GitStatus>) => void) | undefined;
}

export class Outcomes {
  private readonly wakeup = new Wakeup();
  private readonly outcomes = new Map<string, GitStatus>();
  /** The records to look at again. */
  private readonly due = new Set<string>();
  private records: ReadonlyMap<string, RolloutRecord> = new Map();
  private feeds: ReadonlyMap<string, readonly ConfigMap[]> = new Map();
  private readonly warn = sayOnce((message) => this.parts.notify({ level: "warn", event: "trouble", message }));

  constructor(private readonly parts: OutcomeParts) {}

  lookAgain(key: string): void {
    this.due.add(key);
    this.wakeup.notify();
  }

  onRecords(records: ReadonlyMap<string, RolloutRecord>): void {
    for (const key of this.feeds.keys()) if (records.get(key) !== this.records.get(key)) this.lookAgain(key);
    this.records = records;
  }

  onFeeds(feeds: ReadonlyMap<string, readonly ConfigMap[]>): void {
    const versions = (of: readonly ConfigMap[] = []) => of.map(({ metadata }) => metadata.resourceVersion).join();
    for (const key of [...feeds.keys(), ...this.feeds.keys()])
      if (versions(feeds.get(key)) !== versions(this.feeds.get(key))) this.lookAgain(key);
    this.feeds = feeds;
  }

  /** Resolves when the signal aborts. */
  async run(): Promise<void> {
    const { clock, signal, onGit } = this.parts;
    for (; !signal.aborted; await this.wakeup.wait(clock, RETRY_MS, signal)) {
      for (const key of [...this.due]) {
        this.due.delete(key);
        await this.publish(key).catch((error: unknown) => this.tryLater(key, error));
      }
      onGit?.(this.outcomes);
    }
  }

  private tryLater(key: string, error: unknown): void {
    if (this.parts.signal.aborted) return;
    if (!(error instanceof HashrollError)) throw error;
    // A write that the roles refuse would be refused again.
    if (!hasCode(error, "denied", "forbidden")) this.due.add(key);
    if (!hasCode(error, ...LOST_RACE))
      this.warn(`The outcome of Git's files for ${key} was not written: ${error.message}`);
  }

  private async publish(key: string): Promise<void> {
    const { store } = this.parts;
    const feeds = this.feeds.get(key) ?? [];
    const git = feeds[0] && (await this.read(fedRef(feeds[0]), feeds));
    if (!git) return void this.outcomes.delete(key);
    this.outcomes.set(key, git);
    // In a directory, the desired ConfigMap is a file in somebody's checkout.
    if (!store.nodes) return;
    for (const desired of feeds) {
      const next = withOutcome(desired, git);
      if (!isDeepStrictEqual(next.metadata.annotations, desired.metadata.annotations)) await store.update(next);
    }
  }

  /** The record is read afresh: its watch may not have begun, and then every outcome would seem to be "pending". */
  private async read(ref: Ref, feeds: readonly ConfigMap[]): Promise<GitStatus | null> {
    const { store } = this.parts;
    const stored = isRecordName(ref.name) ? await store.get(ref) : undefined;
    return readGit({ store, ref }, stored && decodeRecord(stored).record, feeds);
  }
}
