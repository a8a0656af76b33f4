// How a rollout in waves ended, and what a person should do next. Pure.
import { listSome } from "../base/text.js";
import type { Ending } from "../driver/ending.js";
import { shortfallOf } from "../operations/endings.js";
import { shortRevision } from "../record/files.js";
import type { Status } from "../status/status.js";
import { problemOf, type InCluster, type Problem } from "./cluster.js";

/** Where the driving of one cluster stopped. */
export type Stop = "promoted" | "failed" | "paused" | "no-evidence" | "interrupted";

export interface Failure {
  readonly context: string;
  readonly message: string;
}

export interface WavesDriven {
  /** "stopped" is a cluster that could not be reached, or that refused. */
  readonly ending: Exclude<Ending, "done" | "superseded"> | "stopped";
  readonly revision: string;
  /** Why it is not promoted everywhere. Null if it is. */
  readonly shortfall: Problem | null;
  /** The contexts that have the revision as their old side. After a failure they keep it until they are reverted. */
  readonly promoted: readonly string[];
  /** After a failure: the contexts where the candidate could not be rolled back or closed. */
  readonly notReached: readonly string[];
  readonly clusters: readonly InCluster<Status>[];
}

interface Facts {
  readonly revision: string;
  readonly failure: Failure | undefined;
  /** Of the last wave that was driven. */
  readonly stops: readonly InCluster<Stop>[];
  readonly closed: readonly InCluster<unknown>[];
  readonly statuses: readonly InCluster<Status>[];
}

function afterFailure(
  { context, message }: Failure,
  revision: string,
  promoted: string[],
  notReached: string[],
): Problem {
  const short = shortRevision(revision);
  const sentences = [
    `${short} failed in ${context}. ${message}`.trim(),
    promoted.length > 0 && `It stays promoted in ${listSome(promoted, 8)}.`,
    notReached.length > 0 && `It could not be rolled back in ${listSome(notReached, 8)}.`,
  ];
  let next = "Fix the files and rollout start PATH";
  if (notReached.length > 0) next = "rollout rollback";
  // This closes the candidate wherever it is still open, too.
  if (promoted.length > 0) next = `rollout revert --expect ${short}`;
  return { kind: "failed", code: "rolled-back", message: sentences.filter(Boolean).join(" "), next };
}

function whyStopped(stop: InCluster<Stop>, statuses: Facts["statuses"]): Pick<WavesDriven, "ending" | "shortfall"> {
  const { context, result: ending, error } = stop;
  const inCluster = (problem: Problem) => ({ ...problem, message: `${context}: ${problem.message}` });
  if (error) return { ending: "stopped", shortfall: inCluster(error) };
  const seen = statuses.find((each) => each.context === context);
  // A failure that is no longer in the record was retried by someone else.
  const driven = ending === "failed" ? "interrupted" : ending;
  const problem = seen?.result ? problemOf(shortfallOf({ ending: driven, status: seen.result })) : seen?.error;
  return { ending: driven, shortfall: problem ? inCluster(problem) : null };
}

export function endingOfWaves({ revision, failure, stops, closed, statuses }: Facts): WavesDriven {
  const keepsIt = ({ result }: InCluster<Status>) => result?.old.revision === revision && result.reverts === null;
  const promoted = statuses.filter(keepsIt).map(({ context }) => context);
  const notReached = closed.filter(({ error }) => error).map(({ context }) => context);
  const known = { revision, promoted, notReached, clusters: statuses };
  if (failure)
    return { ending: "rolled-back", shortfall: afterFailure(failure, revision, promoted, notReached), ...known };
  const stop = stops.find(({ result }) => result !== "promoted");
  return { ...(stop ? whyStopped(stop, statuses) : { ending: "promoted", shortfall: null }), ...known };
}
