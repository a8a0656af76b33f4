// All that an agent remembers. It is one file, replaced whole, so that no crash leaves two parts disagreeing.
import * as v from "valibot";
import { readJson, type Parsed } from "../base/json.js";
import { splitName, type NodeFiles } from "../layout/node-files.js";
import { DISRUPTIONS } from "../record/disruption.js";
import { RevisionSchema } from "../record/meta-schema.js";
import { NO_FILES, revisionOf } from "../record/files.js";
import { isFilePath } from "../record/paths.js";
import { DrainRequestSchema } from "../record/report.js";
import type { Replacements } from "./disk.js";

const FileName = v.pipe(
  v.string(),
  v.check((name) => isFilePath(splitName(name).path)),
);
const Bytes = v.pipe(
  v.string(),
  v.transform((text): Uint8Array => Buffer.from(text, "base64")),
);
const Access = v.object({ mode: v.number(), uid: v.optional(v.number()), gid: v.optional(v.number()) });
const side = { side: v.picklist(["old", "new"]), revision: RevisionSchema, key: v.string() };
/** What a change took, if that was more than a restart. */
const Disruption = v.optional(v.picklist(DISRUPTIONS));

const Ownership = v.object({
  managed: v.array(FileName),
  /** Files that were in the target before it took their names over. */
  originals: v.array(v.object({ name: FileName, bytes: Bytes, access: Access })),
  /** Symbolic links that it found, and what each led to. A side with just those bytes gets the link back. */
  links: v.optional(v.array(v.object({ name: FileName, bytes: Bytes, link: v.string() }))),
  /** Folders that it made. Each goes when its last file does. */
  folders: v.optional(v.array(FileName)),
});

const CachedSide = v.object({
  revision: RevisionSchema,
  /** Set on a second copy of a revision, which this attempt rendered differently from the first. */
  attempt: v.optional(v.string()),
  /** As this node rendered them. A later change of its labels does not change them. */
  files: v.array(v.object({ name: FileName, bytes: Bytes })),
  layout: v.optional(
    v.object({
      /** The hash of `files`, which the side's revision no longer is. */
      rendered: RevisionSchema,
      roots: v.pipe(v.array(v.string()), v.readonly()),
      disruptions: v.record(v.string(), v.picklist(DISRUPTIONS)),
      ofItsKind: v.optional(v.pipe(v.array(FileName), v.readonly())),
    }),
  ),
});

const StateSchema = v.object({
  format: v.literal(1),
  /** The record that `seen` is about, as namespace/name. */
  record: v.optional(v.string()),
  /** The last old side that it saw in a record that it followed, which is cached, and the attempt under way then. */
  seen: v.optional(
    v.object({
      revision: RevisionSchema,
      key: v.string(),
      generation: v.number(),
      sealed: v.boolean(),
      /** It is not known to have passed any stage. The node took that record's candidate, but goes back to `good`. */
      untrusted: v.optional(v.boolean()),
      attempt: v.optional(v.object({ id: v.string(), number: v.number() })),
      /** The id of that attempt, if it is a revert. */
      revertAttempt: v.optional(v.string()),
      /** Which of the revisions that the node has are marked bad. */
      bad: v.optional(v.array(RevisionSchema)),
      /** Earlier sides that it rendered. They stay cached, so that a revert or a move back gives the same files. */
      earlier: v.optional(v.array(RevisionSchema)),
      /** The revision that it ran under another record when it was assigned to this one. */
      joinedWith: v.optional(RevisionSchema),
      /** From 0 up to 1: how late it stops waiting for a drain, compared with other nodes. */
      place: v.optional(v.number()),
    }),
  ),
  /** Attempts that it saw end. */
  closed: v.array(v.string()),
  /** The newest config that ran well here and was promoted. */
  good: RevisionSchema,
  /** An old side that failed here, without the files of this node's kind. It is for a node that has run nothing else. */
  rest: v.optional(v.object({ ...side, without: v.pipe(v.array(FileName), v.readonly()) })),
  running: v.optional(v.object({ ...side, proven: v.boolean(), disruption: Disruption })),
  /** The journal: files may be part written, and the service may not have loaded them. */
  pending: v.optional(
    v.object({
      ...side,
      changed: v.array(FileName),
      boot: v.string(),
      tries: v.number(),
      healthyBefore: v.boolean(),
      loaded: v.boolean(),
      /** "reboot" means that the machine has yet to reboot on these files. */
      disruption: Disruption,
      /** The rendered revision that the machine booted on. Going back to it needs no reboot. */
      bootedOn: v.optional(RevisionSchema),
    }),
  ),
  /** Its request for a drain, until the change is finished. */
  drain: v.optional(DrainRequestSchema),
  /** The before hook has begun, and the after hook has not yet succeeded. */
  afterOwed: v.optional(v.boolean()),
  failures: v.array(
    v.object({ ...side, code: v.string(), message: v.string(), blameless: v.boolean(), atMs: v.optional(v.number()) }),
  ),
  /** Timestamp of the last `retry NODE` that was handled. */
  retriedAtMs: v.optional(v.number()),
  /** The directory that the ownership is about, and what it owned in earlier ones. */
  target: v.optional(v.string()),
  /** The same for each other root that it owns a file in. */
  rootDirs: v.optional(v.record(v.string(), v.string())),
  ...Ownership.entries,
  formerTargets: v.optional(v.array(v.object({ target: v.string(), ...Ownership.entries }))),
  /** It has taken what it could from a state file that was set aside. */
  hasRecovered: v.optional(v.boolean()),
  sides: v.array(CachedSide),
});

export type State = Readonly<v.InferOutput<typeof StateSchema>>;
export type Ownership = v.InferOutput<typeof Ownership>;
export type FailedSide = State["failures"][number];

/** Something to run. `key` is what a failure is held against: an attempt, or one old side. */
export type NodeSide = Pick<FailedSide, "side" | "revision" | "key">;

export const sideOnly = ({ side, revision, key }: NodeSide): NodeSide => ({ side, revision, key });

/** With no files managed, a node is as it was before the agent came. */
const UNTOUCHED = revisionOf(NO_FILES);

export const NO_STATE: State = {
  format: 1,
  closed: [],
  good: UNTOUCHED,
  failures: [],
  managed: [],
  originals: [],
  sides: [],
};

/** A side, or just a revision: that means its files as an old side. */
type CacheKey = Pick<NodeSide, "revision"> & Partial<NodeSide>;

function entryFor({ sides }: State, { side, revision, key }: CacheKey) {
  const copyOf = (attempt?: string) => sides.find((each) => each.revision === revision && each.attempt === attempt);
  return (side === "new" ? copyOf(key) : undefined) ?? copyOf(undefined);
}

export function isCached(state: State, side: CacheKey): boolean {
  return side.revision === UNTOUCHED || entryFor(state, side) !== undefined;
}

/** No files, if the side is not cached. */
export function cachedFiles(state: State, side: CacheKey | undefined): NodeFiles {
  const cached = side && entryFor(state, side);
  if (!cached) return NO_FILES;
  const files = new Map(cached.files.map(({ name, bytes }) => [name, bytes]));
  return cached.layout ? Object.assign(files, { layout: cached.layout }) : files;
}

/** The hash of the files that this node made of a side. With no layout that is the side's own revision. */
export function renderedRevision(state: State, side: CacheKey): string {
  return entryFor(state, side)?.layout?.rendered ?? side.revision;
}

/** An old side keeps the files that were cached first. A candidate that renders differently gets a copy of its own. */
export function withCached(state: State, side: CacheKey, files: NodeFiles): State {
  const { revision } = side;
  const isKnown = isCached(state, side);
  if (isKnown && (side.side !== "new" || renderedRevision(state, side) === revisionOf(files))) return state;
  const layout = files.layout && { ...files.layout, rendered: revisionOf(files) };
  const cached = { revision, files: [...files].map(([name, bytes]) => ({ name, bytes })), layout };
  return { ...state, sides: [...state.sides, { ...cached, attempt: isKnown ? side.key : undefined }] };
}

export const isBad = ({ seen }: State, revision: string) => seen?.bad?.includes(revision) ?? false;

/** The report then has no request, which tells a driver to uncordon the Node. */
export function withoutDrain(state: State): State {
  return state.drain ? { ...state, drain: undefined } : state;
}

/** The sides that the node runs, or could return to. */
function neededSides({ seen, good, rest, running, pending }: State): CacheKey[] {
  const revisions = [good, ...(seen ? [seen.revision, ...(seen.earlier ?? [])] : [])];
  return [running, pending, rest, ...revisions.map((revision) => ({ revision }))].filter((side) => side !== undefined);
}

export function trimmed(state: State): State {
  const needed = neededSides(state).map((side) => entryFor(state, side));
  return { ...state, sides: state.sides.filter((entry) => needed.includes(entry)) };
}

export const STATE_FILE = "state.json";

/** For JSON.stringify. It converts a whole file, since `bytes` alone would reach it as an array of numbers. */
function withBytesAsText(_key: string, value: unknown): unknown {
  const { bytes } = (value ?? {}) as { bytes?: unknown };
  return bytes instanceof Uint8Array ? { ...(value as object), bytes: Buffer.from(bytes).toString("base64") } : value;
}

export function stateFile(state: State): Replacements {
  const bytes = Buffer.from(`${JSON.stringify(state, withBytesAsText)}\n`);
  return new Map([[STATE_FILE, { bytes, access: { mode: 0o600 } }]]);
}

const AnyFormat = v.object({ format: v.number() });

/** Damage leaves no JSON, or other bytes in a file. A whole state that does not fit the schema is a later release's. */
export function decodeState(bytes: Uint8Array): Parsed<State> & { tooNew?: boolean } {
  const text = Buffer.from(bytes).toString();
  // Loose, so that fields which a later release added are written back.
  const parsed: Parsed<State> = readJson(v.looseObject(StateSchema.entries), text);
  if (parsed.problem !== undefined) return { ...parsed, tooNew: readJson(AnyFormat, text).problem === undefined };
  const state = parsed.value;
  const isWhole = (side: CacheKey) => revisionOf(cachedFiles(state, side)) === renderedRevision(state, side);
  return neededSides(state).every(isWhole) ? parsed : { problem: "a cached side does not match its revision" };
}

const SetAsideSchema = v.pick(StateSchema, ["target", "rootDirs", "sides", "managed", "originals", "links", "folders"]);
export type SetAside = v.InferOutput<typeof SetAsideSchema>;

export function decodeSetAside(bytes: Uint8Array): SetAside | undefined {
  return readJson(SetAsideSchema, Buffer.from(bytes).toString()).value;
}
