// Starts a pod on a node before and after it takes the candidate. gates/test-pod/ chooses the nodes and judges.
import { HashrollError, hasCode, refused } from "../../base/errors.js";
import { sayOnce } from "../../base/say-once.js";
import { clip, listSome } from "../../base/text.js";
import { requireImage } from "../../fleet/pod.js";
import { STARTING } from "../../fleet/test-pod.js";
import type { Finding } from "../../gates/look.js";
import { ceilingOf, stillValid, withMoreTests } from "../../gates/test-pod/choose.js";
import { harmIn, summaryOf, withResumeAt } from "../../gates/test-pod/judge.js";
import { isOver, needsCordon, type NodeTest, type TestResult } from "../../gates/test-pod/tests.js";
import { pause, wait, type Answer } from "../../gates/verdict.js";
import { patienceOf } from "../../gates/workload/evidence.js";
import type { NodeHealth } from "../../health/node-health.js";
import { usesDrain } from "../../record/disruption.js";
import { formatRef } from "../../record/record.js";
import { knownFiles } from "../../store/archive.js";
import type { TestPodSource } from "../../store/store.js";
import { isStopped, type GateContext, type Judge, type Request } from "../judge.js";
import { changesBetween, type NodeChange } from "./changes.js";
import { runTest } from "./run-test.js";

/** A test pod that runs in the background. */
interface Run {
  readonly stop: AbortController;
  readonly done: Promise<void>;
  result?: TestResult | undefined;
  /** Why it has no result yet. It goes on trying. */
  error?: unknown;
}

const RETRY_MS = 5000;
const WITHOUT = 'To do without, resume and run with a strategy that has "workload: false".';

const phaseOf = ({ side }: NodeHealth) => (side === "old" ? "before" : "after");

export class TestPodGate implements Judge {
  private changeOn: ((node: NodeHealth) => NodeChange | undefined) | undefined;
  private readonly runs = new Map<string, Run>();
  private readonly stopping: Promise<void>[] = [];
  private readonly warn = sayOnce((message) => this.context.onTrouble?.(message));
  /** The removal of the pods that earlier drivers left. */
  private swept: Promise<void> | undefined;

  constructor(private readonly context: GateContext) {
    requireImage(context.testImage);
  }

  async judge(request: Request): Promise<Finding | undefined> {
    const { record, strategy, progress, health, earlier, nowMs } = request;
    const { target, testImage, use, force } = this.context;
    const source = target.store.testPods;
    if (!source || force || strategy.spec.workload === false) return undefined;
    const files = (side: "old" | "new") => knownFiles(target, record, side);
    const changeOn = (this.changeOn ??= changesBetween(
      await files("old"),
      await files("new"),
      strategy.evidence !== "reports",
    ));
    const kindOf = (node: NodeHealth) => changeOn(node)?.kind ?? (testImage === undefined ? undefined : "");
    if (request.tests.length === 0 && !health.nodes.some((node) => kindOf(node) !== undefined)) return undefined;

    const nodes = new Map(health.nodes.map((each) => [each.node.name, each]));
    const resumedMs = Date.parse(progress.resumed ?? "") || 0;
    const known = stillValid(request.tests, nodes, nowMs).map((test) =>
      withResumeAt(resumedMs, this.withResults(test)),
    );
    const harm = harmIn(known);
    if (use === "step" || use === "glance") return harm ?? summaryOf(known);

    const isHeldUp = isStopped(earlier) || earlier.some(({ isFirm }) => isFirm);
    const entering = (isHeldUp ? [] : (request.entering ?? [])).flatMap((name) => nodes.get(name) ?? []);
    const tests = withMoreTests(request, known, entering, kindOf);
    this.keepRunning(source, harm ? [] : tests, nodes, request);
    const answer = harm ?? this.trouble() ?? this.waiting(tests, nodes) ?? summaryOf(tests);
    if (answer.outcome === "abstain" && tests.some(isOver)) this.warn(answer.reason);
    const beganMs = Math.max(0, ...tests.map(({ atMs, before, after }) => after?.atMs ?? before?.atMs ?? atMs));
    return { ...answer, tests, beganMs, ceiling: ceilingOf(request, tests, kindOf) };
  }

  async close(): Promise<void> {
    for (const run of this.runs.values()) this.stop(run);
    await Promise.all(this.stopping);
  }

  private stop({ stop, done }: Run): void {
    stop.abort();
    this.stopping.push(done);
  }

  private withResults(test: NodeTest): NodeTest {
    const resultOf = (phase: "before" | "after") => test[phase] ?? this.runs.get(`${phase} ${test.node}`)?.result;
    return { ...test, before: resultOf("before"), after: resultOf("after") };
  }

  /** Starts the pods that are due, and stops those that are no longer wanted. A result stays until the ledger has it. */
  private keepRunning(
    source: TestPodSource,
    tests: readonly NodeTest[],
    nodes: ReadonlyMap<string, NodeHealth>,
    request: Request,
  ): void {
    const wanted = new Set<string>();
    for (const test of tests) {
      const node = nodes.get(test.node);
      if (!node) continue;
      const phase = phaseOf(node);
      const key = `${phase} ${test.node}`;
      // It may still be leaving an earlier candidate, whose harm would then excuse this one's. A node that is about to
      // move to a group has no side there yet.
      const runsItsSide = node.verdict === "ok" || (phase === "before" && request.record.meta.new?.isMove === true);
      const isDue = !test[phase] && !isOver(test) && runsItsSide;
      if (isDue || (test[phase] && this.runs.get(key)?.result)) wanted.add(key);
      if (isDue && !this.runs.has(key)) this.runs.set(key, this.start(source, test, node, request));
    }
    for (const [key, run] of this.runs) {
      if (wanted.has(key)) continue;
      this.stop(run);
      this.runs.delete(key);
    }
  }

  private start(source: TestPodSource, { before }: NodeTest, each: NodeHealth, { record, strategy }: Request): Run {
    const { target, fleet, testImage } = this.context;
    const order = {
      ...{ node: each.node.name, before, patience: patienceOf(strategy), concerns: this.changeOn?.(each)?.concerns },
      ...{ givenImage: testImage, sandboxImage: each.report?.sandboxImage },
      wasDrained: each.side === "new" && usesDrain(record.meta.new),
    };
    const stop = new AbortController();
    const tryUntilDone = async () => {
      await (this.swept ??= source.remove(target.ref).catch(() => undefined));
      while (!stop.signal.aborted && !run.result) {
        try {
          const result = await runTest(target, source, order, stop.signal);
          if (each.side === "old") requireWorkingImage(testImage, each, result);
          [run.result, run.error] = [result, undefined];
        } catch (error) {
          run.error = error;
        }
        fleet.wakeup.notify();
        if (!run.result) await target.clock.sleep(RETRY_MS, stop.signal);
      }
    };
    const run: Run = { stop, done: tryUntilDone() };
    return run;
  }

  /** A test that could not be made has not passed. */
  private trouble(): Answer | undefined {
    const { error } = [...this.runs.values()].find((run) => run.error !== undefined) ?? {};
    if (error === undefined) return undefined;
    if (!(error instanceof HashrollError)) throw new Error("A test pod could not be run.", { cause: error });
    if (!hasCode(error, "no-test-pod")) return wait(clip(error.message, 500));
    return pause(`${error.message} ${error.next ?? ""}. ${WITHOUT}`);
  }

  private waiting(tests: readonly NodeTest[], nodes: ReadonlyMap<string, NodeHealth>): Answer | undefined {
    const { target, fleet } = this.context;
    const markOf = ({ node }: NodeTest) => fleet.cluster.nodes.items.get(node)?.drain;
    const isOld = ({ node }: NodeTest) => nodes.get(node)?.side === "old";
    const isTesting = (test: NodeTest) =>
      markOf(test)?.step === "testing" && markOf(test)?.record === formatRef(target.ref);
    const waits: [string, (test: NodeTest) => boolean][] = [
      ["Running a test pod before the change on", (test) => isOld(test) && !test.before],
      ["Cordoning", (test) => isOld(test) && needsCordon(test) && (markOf(test)?.step ?? "kept") === "kept"],
      ["Running a test pod on", (test) => !isOld(test) && !isOver(test) && nodes.get(test.node)?.verdict === "ok"],
      ["Waiting for the candidate to run on", (test) => !isOld(test) && !isOver(test)],
      ["Uncordoning", (test) => !needsCordon(test) && isTesting(test)],
    ];
    for (const [words, applies] of waits) {
      const names = tests.filter(applies).map(({ node }) => node);
      if (names.length > 0) return wait(`${words} ${listSome(names)}.`);
    }
    return undefined;
  }
}

/** An image that someone chose for the test must work. One that fails on the old side would prove nothing anywhere. */
function requireWorkingImage(image: string | undefined, { node }: NodeHealth, result: TestResult | undefined): void {
  const problem = result?.problems[STARTING];
  if (image === undefined || !problem) return;
  throw refused("no-test-pod", `A pod of ${image} fails on ${node.name} before the change (${problem}).`, {
    next: "Check --test-image",
  });
}
