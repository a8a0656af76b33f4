// Which nodes get a test pod: the first of each kind, alone, and then a few of each stage. Pure.
import { LIMITS } from "../../base/limits.js";
import { isControlPlane } from "../../fleet/node.js";
import { cutoffSelecting, selects } from "../../fleet/placement.js";
import type { NodeHealth } from "../../health/node-health.js";
import type { Look } from "../look.js";
import { hasStarted, isOver, type NodeTest } from "./tests.js";

/** A node's kind, if the candidate changes a preset's root on it. */
export type KindOf = (node: NodeHealth) => string | undefined;

const TESTS_PER_STAGE = 3;
/** A kind whose first nodes are all full, say, goes on unproved after this many. */
const TRIES_PER_KIND = 3;
/** A test before a slice that has not gone out by then is made again, and its node is not left cordoned meanwhile. */
const BEFORE_VALID_MS = 120_000;

/** Whether it runs its side, or is about to. Any other node is for the other gates to judge. */
function isInPlay({ verdict }: NodeHealth): boolean {
  return verdict === "ok" || verdict === "pending";
}

function needsCanary(kind: string, tests: readonly NodeTest[]): boolean {
  const ofKind = tests.filter((test) => test.kind === kind);
  const isProved = ofKind.some(({ after }) => hasStarted(after));
  const canaries = tests.filter(({ isCanary }) => isCanary);
  return !isProved && ofKind.length < TRIES_PER_KIND && canaries.length < LIMITS.kindsPinned;
}

/** Without those whose node has gone, failed, been skipped or been rolled back. A pass stands once its node has gone. */
export function stillValid(
  tests: readonly NodeTest[],
  nodes: ReadonlyMap<string, NodeHealth>,
  nowMs: number,
): NodeTest[] {
  return tests.filter((test) => {
    const node = nodes.get(test.node);
    if (node?.state === "skipped") return false;
    if (node?.side !== "old") return isOver(test) || (node !== undefined && isInPlay(node));
    return !test.after && isInPlay(node) && nowMs - (test.before?.atMs ?? nowMs) < BEFORE_VALID_MS;
  });
}

/** The highest cutoff that takes no second node of a kind whose first has yet to pass. */
export function ceilingOf({ health }: Look, tests: readonly NodeTest[], kindOf: KindOf): number | undefined {
  const old = new Set(health.old.map(({ node }) => node.name));
  const earlier = tests.filter(({ node }) => !old.has(node));
  const firsts = new Set<string>();
  for (const [index, node] of health.old.entries()) {
    const kind = isInPlay(node) ? kindOf(node) : undefined;
    if (kind === undefined || !needsCanary(kind, earlier)) continue;
    if (firsts.has(kind)) return cutoffSelecting(health.old[index - 1]?.bucket ?? node.bucket);
    firsts.add(kind);
  }
  return undefined;
}

/** Whether new pods have a node to go to, with these cordoned. */
function hasRoomElsewhere({ health }: Look, cordoned: readonly string[]): boolean {
  const nodes = [...(health.clusterNodes?.values() ?? [])];
  return nodes.some(
    (node) =>
      node.ready !== false && !node.cordoned && !node.leaving && !isControlPlane(node) && !cordoned.includes(node.name),
  );
}

/** Adds tests for a slice that is about to go out, or for a stage that went out with none. */
export function withMoreTests(
  look: Look,
  known: readonly NodeTest[],
  entering: readonly NodeHealth[],
  kindOf: KindOf,
): NodeTest[] {
  const { progress, record, health, nowMs } = look;
  const tests = [...known];
  // A slice that begins a stage is seen while the record still has the stage before.
  const from = entering.length > 0 && record.cutoff >= progress.goal ? record.cutoff : progress.from;
  const ofStage = () => tests.filter((test) => test.from === from);
  const isUntested = entering.length === 0 && ofStage().length === 0;
  const running = isUntested
    ? health.new.filter(({ bucket, verdict }) => verdict === "ok" && !selects(from, bucket))
    : [];

  for (const each of [...entering.filter(isInPlay), ...running]) {
    const [{ name }, kind] = [each.node, kindOf(each)];
    if (kind === undefined || tests.some(({ node }) => node === name)) continue;
    const isCanary = each.side === "old" && needsCanary(kind, tests);
    if (!isCanary && ofStage().length >= TESTS_PER_STAGE) continue;
    const cordoned = tests.filter((test) => test.cordons && !isOver(test)).map(({ node }) => node);
    const cordons = isCanary && hasRoomElsewhere(look, [...cordoned, name]);
    tests.push({ node: name, kind, from, isCanary, cordons, atMs: nowMs });
  }
  return tests;
}
