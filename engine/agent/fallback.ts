// What a node should run, given its choice and what has failed on it: the candidate, else the cached old side, else
// the files that it last ran well. Pure, and needs no record, which is why a node can rescue itself alone.
import { clip } from "../base/text.js";
import { LIMITS } from "../base/limits.js";
import type { Reason } from "../record/record.js";
import { sameBytes } from "../record/files.js";
import { aimOf, type Choice } from "./choice.js";
import { cachedFiles, type Aim, type Failure, type State } from "./state.js";

const REMEMBERED_FAILURES = 32;

export function failureOf({ failures }: State, aim: Aim | undefined): Failure | undefined {
  return failures.find(({ key }) => key === aim?.key);
}

function oldAim({ seen }: State): Aim | undefined {
  return seen && { side: "old", revision: seen.revision, key: seen.key };
}

function refuge(state: State): Aim {
  const old = oldAim(state);
  if (old && (old.revision === state.good || !failureOf(state, old))) return old;
  return { side: "old", revision: state.good, key: "last-good" };
}

/** `current` says that the record is known to be up to date. Without that a node stays on a candidate, but enters none. */
export function desired(state: State, choice: Choice, current: boolean): Aim | undefined {
  const present = state.pending ?? state.running;
  if (choice.kind === "take") {
    const aim = aimOf(choice.record, choice.side);
    return aim.side === "new" && !failureOf(state, aim) && (current || present?.key === aim.key) ? aim : refuge(state);
  }
  if (!present) return undefined;
  const leave = failureOf(state, present) !== undefined || (choice.retreat && present.side === "new");
  return leave ? refuge(state) : { side: present.side, revision: present.revision, key: present.key };
}

/** A blameless failure is one on a service that was unhealthy already. It is forgiven once the service is well. */
export function withFailure(state: State, aim: Aim, { code, message }: Reason, blameless: boolean): State {
  const old = oldAim(state);
  // The old side is no refuge from a candidate that is the same files.
  const aims =
    old && old.key !== aim.key && old.revision === aim.revision && old.revision !== state.good ? [aim, old] : [aim];
  const added = aims.map(({ side, revision, key }) => ({
    side,
    revision,
    key,
    code,
    message: clip(message, LIMITS.reportMessageLength),
    blameless,
  }));
  const others = state.failures.filter(({ key }) => !added.some((failure) => failure.key === key));
  return { ...state, failures: [...others, ...added].slice(-REMEMBERED_FAILURES) };
}

/** The journal closes: `aim` is on disk and loaded. `proven` if it has also passed its probe. */
export function settled(state: State, { side, revision, key }: Aim, proven: boolean): State {
  const files = cachedFiles(state, revision) ?? new Map<string, Uint8Array>();
  const isGood = proven && side === "old";
  return {
    ...state,
    pending: undefined,
    running: { side, revision, key, proven },
    good: isGood ? revision : state.good,
    managed: [...files.keys()].sort(),
    // A file that was just what the fleet's own config says is the fleet's now, and goes when a side drops it.
    originals: state.originals.filter(
      ({ name, bytes }) => files.has(name) && !(isGood && sameBytes(bytes, files.get(name))),
    ),
    failures: proven
      ? state.failures.filter((failure) => failure.revision !== revision || failure.side === "new")
      : state.failures,
  };
}
