import { backoffMs, type Clock } from "../base/clock.js";
import { hasCode, messageOf } from "../base/errors.js";
import { sameRef } from "../fleet/group.js";
import { sideOf } from "../fleet/placement.js";
import type { NodeFiles } from "../layout/node-files.js";
import { decodeRecord } from "../record/codec.js";
import { LAYOUT_FILE } from "../record/features.js";
import { shortRevision, type Files } from "../record/files.js";
import type { Reason } from "../record/record.js";
import { cutoffOfSlice } from "../record/slices.js";
import type { MissingSide, RecordView } from "./reading.js";
import type { Snapshot, Source, Watcher } from "./source.js";

/** Makes this node's files of a side that has a layout. */
export type Render = (files: Files) => Promise<NodeFiles>;

const CANNOT_FETCH = {
  code: "requires",
  message: "The record requires by-reference, and an agent that reads a mount cannot follow references.",
};

function reasonFor(revision: string, error: unknown): Reason {
  const about = (verb: string) => `Cannot ${verb} revision ${shortRevision(revision)}: ${messageOf(error)}`;
  if (hasCode(error, "no-root")) return { code: "no-root", message: about("use") };
  if (hasCode(error, "template-failed")) return { code: "template-failed", message: about("use") };
  if (hasCode(error, "bad-layout", "bad-template", "unparsable")) return { code: "bad-layout", message: about("use") };
  return { code: "revision-missing", message: about("get") };
}

/** An agent asks two things of a percentage: whether it is 0, and whether it selects the node. */
function movesOnlyOthers(known: Snapshot | undefined, next: Snapshot, node: string): boolean {
  if (!known?.ref || !next.ref || !known.contents || !next.contents || !sameRef(known.ref, next.ref)) return false;
  const { record } = decodeRecord(known.contents);
  if (!record || record.cutoff === 0) return false;
  const cutoff = cutoffOfSlice(known.contents, next.contents) ?? 0;
  return cutoff > 0 && sideOf({ ...record, cutoff }, node) === sideOf(record, node);
}

/** Collects what comes from the source, and fetches and renders sides without holding anything up. */
export class Inbox implements Watcher {
  view: RecordView = {};
  isFetching = false;
  private failed: { key: string; failures: number; retryAtMs: number } | undefined;

  constructor(
    private readonly node: string,
    private readonly source: Source,
    private readonly clock: Clock,
    private readonly render: Render,
    private readonly onChange: () => void,
  ) {}

  see(snapshot: Snapshot): void {
    if (this.view.error === undefined && movesOnlyOthers(this.view.snapshot, snapshot, this.node)) return;
    this.update({ snapshot, error: undefined });
  }

  trouble(error: unknown): void {
    this.update({ error: messageOf(error) });
  }

  /** Begins a fetch if one is due. Returns when to ask again. */
  fetch(side: MissingSide | undefined): number {
    const namespace = this.view.snapshot?.ref?.namespace;
    if (!side || namespace === undefined || this.isFetching) return Infinity;
    const { key, seal } = side;
    const last = this.failed?.key === key ? this.failed : undefined;
    if (last && this.clock.elapsedMs() < last.retryAtMs) return last.retryAtMs;

    this.isFetching = true;
    const fetching = this.filesOf(namespace, side).catch((error: unknown) => reasonFor(seal.revision, error));
    void fetching.then((answer) => {
      this.isFetching = false;
      const failures = (last?.failures ?? 0) + 1;
      const retryAtMs = this.clock.elapsedMs() + backoffMs(this.clock, failures, 1000, 60_000);
      this.failed = "code" in answer ? { key, failures, retryAtMs } : undefined;
      // A record has two sides, so one earlier answer is all that can still be of use.
      const other = [...(this.view.fetched ?? [])].filter(([each]) => each !== key).slice(-1);
      this.update({ fetched: new Map([...other, [key, answer]]) });
    });
    return Infinity;
  }

  private async filesOf(namespace: string, { seal, inline }: MissingSide): Promise<NodeFiles | Reason> {
    if (!inline && !this.source.fetch) return CANNOT_FETCH;
    const files = inline ?? (await this.source.fetch?.(namespace, seal));
    if (!files) throw new Error(`the ConfigMap ${seal.ref ?? ""} is missing or altered.`);
    return files.has(LAYOUT_FILE) ? this.render(files) : files;
  }

  private update(changes: RecordView): void {
    this.view = { ...this.view, ...changes };
    this.onChange();
  }
}
