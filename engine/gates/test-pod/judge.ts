// The verdict on the test pods that have ended. Pure.
import { clip, listSome } from "../../base/text.js";
import { abstain, fail, pass, pause, type Answer } from "../verdict.js";
import { hasStarted, isOver, regressions, type NodeTest } from "./tests.js";

const listProblems = (problems: readonly (readonly [string, string])[]) =>
  clip(problems.map(([check, problem]) => `${check} (${problem})`).join(", "), 600);

/** A person who resumes after a test that had no "before" says that it would have gone the same way then. */
export function withResumeAt(resumedMs: number, test: NodeTest): NodeTest {
  return !test.before && test.after && test.after.atMs <= resumedMs ? { ...test, before: test.after } : test;
}

/** A check that passed before and fails now. */
export function harmIn(tests: readonly NodeTest[]): Answer | undefined {
  const failing = tests.filter((test) => regressions(test).length > 0);
  const certain = failing.find(({ before }) => before);
  if (certain) {
    const what = listProblems(regressions(certain));
    return fail(`${certain.node}: a test pod passed before the change, and now fails at ${what}.`);
  }
  const [doubtful] = failing;
  if (!doubtful) return undefined;
  return pause(
    `${doubtful.node}: a test pod fails at ${listProblems(regressions(doubtful))}. None ran there before the change. ` +
      "If it would have failed then too, resume. Otherwise roll back.",
  );
}

function whatWasNotChecked({ node, before, after }: NodeTest): string[] {
  const notRun = before?.notRun ?? after?.notRun;
  if (notRun !== undefined) return [`Not checked on ${node}: ${clip(notRun, 300).replace(/\.?$/, ".")}`];
  const failed = Object.entries((after ?? before)?.problems ?? {}).filter(([, problem]) => problem !== "");
  const why = before ? ", since it failed before the change too" : "";
  return failed.length > 0 ? [`Not checked on ${node}${why}: ${listProblems(failed)}.`] : [];
}

/** What was proved, and what could not be. */
export function summaryOf(tests: readonly NodeTest[]): Answer {
  const ended = tests.filter(isOver);
  const proved = ended.filter(({ after }) => hasStarted(after));
  const passed = proved.flatMap(({ after }) =>
    Object.entries(after?.problems ?? {}).filter(([, problem]) => problem === ""),
  );
  const notes = ended.flatMap(whatWasNotChecked).slice(0, 2);
  if (proved.length === 0) return abstain(["No test pod has run on the candidate.", ...notes].join(" "));
  const checks = [...new Set(passed.map(([check]) => check))].join(", ");
  return pass([`A test pod passed on ${listSome(proved.map(({ node }) => node))}: ${checks}.`, ...notes].join(" "));
}
