// What a driver remembers of each node that it tests. It is kept in the ledger, so the next driver has the "before".
import * as v from "valibot";
import { STARTING } from "../../fleet/test-pod.js";

const ResultSchema = v.object({
  atMs: v.number(),
  /** For each check, what went wrong. It is empty for a check that passed. */
  problems: v.record(v.string(), v.string()),
  /** Why no pod ran, if that says nothing about the node's config. */
  notRun: v.optional(v.string()),
  /** What it resolved at registries, so that the test after the change resolves the same. */
  pulls: v.optional(v.array(v.string())),
});

export const NodeTestSchema = v.object({
  node: v.string(),
  kind: v.string(),
  /** The cutoff that its stage began from. */
  from: v.number(),
  /** It is the first of its kind, and goes alone. */
  isCanary: v.boolean(),
  cordons: v.boolean(),
  /** When it was chosen. */
  atMs: v.number(),
  /** Missing for good if the node had the candidate by then, as after a plain `advance`. */
  before: v.optional(ResultSchema),
  after: v.optional(ResultSchema),
});

export type TestResult = v.InferOutput<typeof ResultSchema>;
export type NodeTest = v.InferOutput<typeof NodeTestSchema>;

export const hasStarted = (result: TestResult | undefined) => result?.problems[STARTING] === "";

/** The checks that passed before and do not now, each with what went wrong. With no "before", all that fail. */
export function regressions({ before, after }: Pick<NodeTest, "before" | "after">): [check: string, problem: string][] {
  if (!after || after.notRun !== undefined) return [];
  const expected = before
    ? Object.keys(before.problems).filter((check) => before.problems[check] === "")
    : Object.keys(after.problems);
  const failed = expected.flatMap((check): [string, string][] => {
    const problem = after.problems[check] ?? "the pod gave no answer";
    return problem === "" ? [] : [[check, problem]];
  });
  return hasStarted(after) ? failed : failed.filter(([check]) => check === STARTING);
}

/** A node that could not start a pod before the change can show nothing after it. */
export const isOver = ({ before, after }: NodeTest) =>
  after !== undefined || (before !== undefined && !hasStarted(before));

export const needsCordon = (test: NodeTest) => test.cordons && (!isOver(test) || regressions(test).length > 0);
