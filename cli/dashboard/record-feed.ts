import { messageOf } from "../../engine/format.js";
import {
  advance,
  diff,
  HashrollError,
  inventory,
  rollback,
  watchDetails,
  type Details,
  type Target,
} from "../../engine/index.js";
import type { Board, DiffView, DryRun, Entry, InventoryView, Move } from "./board.js";
import { fleetParts } from "./fleet-parts.js";
import { encodeParts, type Part } from "./parts.js";

const RETRY_MS = 2000;
const DIFF_LINES = 2000;

/** The most lines that any one file may show. Short files leave their share to the long ones. */
function mostLinesOf(lengths: readonly number[]): number {
  let left = DIFF_LINES;
  for (const [index, length] of lengths.toSorted((a, b) => a - b).entries()) {
    const share = Math.ceil(left / (lengths.length - index));
    if (length > share) return share;
    left -= length;
  }
  return DIFF_LINES;
}

async function diffOf(target: Target): Promise<DiffView[]> {
  const files = (await diff(target)).files.map(({ patch, ...file }) => ({
    ...file,
    lines: patch.replace(/^--- .*\n\+\+\+ .*\n|\n$/g, "").split("\n"),
  }));
  const most = mostLinesOf(files.map(({ lines }) => lines.length));
  return files.map(({ lines, ...file }) => ({
    ...file,
    lines: lines.slice(0, most),
    linesLeftOut: Math.max(0, lines.length - most),
  }));
}

/** Watches one record. Its parts of the board are worked out only while a page asks for them. */
export class RecordFeed {
  private details: Details | undefined;
  /** Why the record cannot be watched at all. */
  private error: unknown;
  private encoded: Part[] | undefined;
  private diff: { version?: string; isReading: boolean; parts: Part[] } = { isReading: false, parts: [] };
  private watching = new AbortController();
  private lastDryRun: Promise<unknown> = Promise.resolve();
  private inventoryRead: Promise<InventoryView> | undefined;

  constructor(private target: Target) {}

  /** With a new target it watches afresh, and keeps what it has until that has been read. */
  start(target = this.target): void {
    this.stop();
    this.target = target;
    this.watching = new AbortController();
    void this.watch(this.watching.signal);
  }

  stop(): void {
    this.watching.abort();
  }

  get isMissing(): boolean {
    return !this.details && this.error instanceof HashrollError && this.error.code === "no-record";
  }

  get health(): Entry["health"] {
    if (!this.details) return null;
    const { actual, failures, waits } = this.details.status;
    const lacksDriver = waits.some(({ kind }) => kind === "driver");
    return { actual, failures: failures.length, lacksDriver, stale: this.trouble !== null };
  }

  parts(): Part[] {
    if (!this.encoded) {
      this.encoded = encodeParts(this.board());
      void this.refreshDiff();
    }
    return [...this.encoded, ...this.diff.parts];
  }

  /** Tries the move as its command would, on a store that cannot write. It may read the fleet, so one runs at a time. */
  dryRun({ verb, to, expect }: Move): Promise<DryRun> {
    const attempt = async (): Promise<DryRun> => {
      try {
        const move = verb === "advance" ? advance : rollback;
        const { changed, warnings, skipped } = await move(this.target, { to, expect, dryRun: true });
        return changed ? { refusal: null, warnings, skipped } : { refusal: "That would change nothing." };
      } catch (error) {
        return { refusal: messageOf(error) };
      }
    };
    const result = this.lastDryRun.then(attempt);
    this.lastDryRun = result;
    return result;
  }

  /** Pages that ask at the same time share one read of the fleet. */
  inventory(): Promise<InventoryView> {
    return (this.inventoryRead ??= inventory(this.target)
      .then(
        (found) => ({ inventory: found, problem: null }),
        (error: unknown) => ({ inventory: null, problem: messageOf(error) }),
      )
      .finally(() => (this.inventoryRead = undefined)));
  }

  private get trouble(): string | null {
    const { error } = this;
    if (error === undefined) return this.details?.stale ?? null;
    const next = error instanceof HashrollError ? error.next : undefined;
    return next === undefined ? messageOf(error) : `${messageOf(error)} Next: ${next}`;
  }

  private board(): Partial<Board> {
    const { details, trouble } = this;
    if (!details) return { trouble };
    const events = { items: details.events(), problem: null };
    return { trouble, status: details.status, events, ...fleetParts(details) };
  }

  /** A record that is not there yet is waited for. */
  private async watch(signal: AbortSignal): Promise<void> {
    const note = (details: Details | undefined, error?: unknown) => {
      if (signal.aborted) return;
      this.details = details;
      this.error = error;
      this.encoded = undefined;
    };
    while (!signal.aborted) {
      await watchDetails(this.target, signal, note).catch((error: unknown) => note(this.details, error));
      await this.target.clock.sleep(RETRY_MS, signal);
    }
  }

  private async refreshDiff(): Promise<void> {
    const version = this.details?.diffVersion();
    if (this.diff.isReading || version === this.diff.version) return;
    this.diff.isReading = true;
    try {
      const parts = encodeParts({ diff: { items: await diffOf(this.target), problem: null } });
      this.diff = { version, isReading: false, parts };
    } catch (error) {
      this.diff.parts = encodeParts({ diff: { items: [], problem: messageOf(error) } });
      await this.target.clock.sleep(RETRY_MS, this.watching.signal);
      this.diff = { isReading: false, parts: this.diff.parts };
    }
  }
}
