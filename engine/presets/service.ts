import type { Disruption } from "../record/disruption.js";
import type { Files } from "../record/files.js";
import type { SideName } from "../record/record.js";
import type { NodeSizing } from "../record/report.js";

/** What is about to go live. */
export interface Change {
  readonly side: SideName;
  readonly revision: string;
  /** The side's whole set. */
  readonly files: Files;
  /** Names that are added, edited or removed. */
  readonly changed: readonly string[];
  /** What will be written to the target, by name: the side's file, a local one that comes back, or nothing. */
  readonly replacements: ReadonlyMap<string, Uint8Array | undefined>;
  /** A directory that holds the whole set. */
  readonly stagedDir: string;
  /** What the whole change takes. Until it has been validated, only what its layout declares. */
  readonly disruption: Disruption;
  /** The whole set of the side that it replaces. */
  readonly leaving: Files;
  /** Every root of the agent by name, this one too, for a check that depends on another program's files. */
  readonly roots: ReadonlyMap<string, RootChange>;
}

export interface RootChange extends Pick<Change, "replacements"> {
  readonly directory: string;
}

/** What went wrong, in words fit for a report; undefined if nothing did. */
export type Problem = string | undefined;

/** The program whose config is being managed. Every step is optional, and has its own time limit. */
export interface Service {
  readonly validate?: ((change: Change, signal: AbortSignal) => Promise<Problem>) | undefined;
  /** What `validate` could not check of this revision before it went live, in words fit for a report. */
  readonly unchecked?: ((revision: string) => string | undefined) | undefined;
  /** Whether changing these files disturbs the service, so that `before` and `after` are worth running. */
  readonly disrupts?: ((changed: readonly string[]) => boolean) | undefined;
  /** What this change takes, from what is known already. `leaving` has the files of the side that it replaces. */
  readonly disruption?: ((change: Change, leaving: Files) => Disruption) | undefined;
  readonly before?: ((change: Change, signal: AbortSignal) => Promise<Problem>) | undefined;
  /** The signal aborts for a rollback, and never for a shutdown: half a restart is worse than a whole one. */
  readonly reload?: ((change: Change, signal: AbortSignal) => Promise<Problem>) | undefined;
  /** In place of `reload`, for a pass at boot that has changed files. */
  readonly beforeStart?: (() => Promise<void>) | undefined;
  /** Begins a reboot of the machine. */
  readonly reboot?: ((signal: AbortSignal) => Promise<Problem>) | undefined;
  /** One try. */
  readonly probe?: ((signal: AbortSignal) => Promise<Problem>) | undefined;
  /** After a reload and a passing probe: whether the service really took these files. */
  readonly verify?: ((change: Change, signal: AbortSignal) => Promise<Problem>) | undefined;
  readonly after?: ((signal: AbortSignal) => Promise<Problem>) | undefined;
  /** For the report: why the service would not read files in its target, as the last probe found. */
  readonly unread?: (() => Problem) | undefined;
  /** For the report: the fingerprints of the risky values that this node has, as they were last seen. */
  readonly riskyValues?: (() => Iterable<string>) | undefined;
  /** For the report: the settings that size this node, as they were last seen. */
  readonly sizing?: (() => NodeSizing | undefined) | undefined;
}
