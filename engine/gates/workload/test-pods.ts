// A config that only stops pods from starting shows nothing on a node where none starts. So a few are started.
import { formatDuration } from "../../base/duration.js";
import { listSome, plural } from "../../base/text.js";
import type { Pod } from "../../fleet/pod.js";
import { fail, pass, wait, type Answer } from "../verdict.js";
import type { Baseline } from "./baseline.js";
import type { Evidence, JudgedNode, Patience } from "./evidence.js";

const TESTED_NODES = 3;

export interface Test {
  readonly node: JudgedNode;
  /** Undefined until it has been created and listed. */
  readonly pod: Pod | undefined;
  /** How long this driver has seen it in its present state. */
  readonly steadyMs: number;
  readonly listedMs: number;
}

/** The latest nodes to run the candidate, and one of the old side to show that the image itself works. */
export function nodesToTest({ nodes, lists }: Evidence, { sample }: Baseline): JudgedNode[] {
  const places = new Map(sample.map(({ node }, index) => [node, index]));
  const hasRoom = ({ name, status }: JudgedNode) => {
    const others = lists.get(name)?.pods.filter(({ kind }) => kind !== "test");
    return others !== undefined && others.length < (status?.allocatable.pods ?? Infinity);
  };
  const able = nodes
    .filter((node) => places.has(node.name) && (node.side === "old" || node.progress === "updated") && hasRoom(node))
    .sort((a, b) => (places.get(a.name) ?? 0) - (places.get(b.name) ?? 0));
  const tested = able.filter(({ side, passedEarlier }) => side === "new" && !passedEarlier).slice(-TESTED_NODES);
  return tested.length > 0 ? [...tested, ...able.filter(({ side }) => side === "old").slice(0, 1)] : [];
}

function resultOf({ pod, steadyMs, listedMs }: Test, patience: Patience): "started" | "pending" | "failed" {
  if (!pod || pod.state === "terminating") return "pending";
  // A container that is about to crash is Ready for a moment.
  if (pod.state === "ready") return steadyMs >= patience.listEveryMs ? "started" : "pending";
  if (pod.state === "succeeded") return "started";
  if (pod.state !== "starting" && pod.state !== "unready") return "failed";
  // One that ran well and is unready for a moment has not had all that time to start.
  const isOverdue = listedMs - pod.createdMs >= patience.startMs && steadyMs >= patience.watchMs;
  return isOverdue ? "failed" : "pending";
}

function describeFailure({ node, pod }: Test, { startMs }: Patience): string {
  const isRunning = pod?.state === "starting" || pod?.state === "unready";
  const what = isRunning ? `was not Ready within ${formatDuration(startMs)}` : "failed";
  return `${node.name}: the test pod ${pod?.name ?? ""} ${what}${pod?.reason ? ` (${pod.reason})` : ""}.`;
}

/** Undefined when no node is being tested. */
export function judgeTests(tests: readonly Test[], patience: Patience): Answer | undefined {
  const tested = tests.filter(({ node }) => node.side === "new");
  const control = tests.find(({ node }) => node.side === "old");
  const withResult = (result: string) => tested.filter((test) => resultOf(test, patience) === result);
  const [started, pending, failed] = [withResult("started"), withResult("pending"), withResult("failed")];
  if (tested.length === 0) return undefined;

  if (failed.length * 2 >= tested.length) {
    const failures = failed.map((test) => describeFailure(test, patience)).join(" ");
    if (!control) return fail(failures);
    if (resultOf(control, patience) === "started") return fail(`${failures} It starts on ${control.node.name}.`);
    return wait(`${failures} It has not started on ${control.node.name} either, on the old side: check its image.`);
  }
  if (pending.length > 0) return wait(`Waiting for a test pod on ${listSome(pending.map(({ node }) => node.name))}.`);
  return pass(`A test pod started on ${plural(started.length, "node")}.`);
}
