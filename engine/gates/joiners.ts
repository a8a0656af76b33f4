// A config may leave running nodes well, and keep new ones from coming up. Some new nodes fail to come up anyway, so
// those of the new side are compared with those of the old.
import { listSome, plural } from "../base/text.js";
import { bakeMsOf } from "../fleet/stages.js";
import type { NodeHealth } from "../health/node-health.js";
import type { SideName } from "../record/record.js";
import { FULL } from "../record/share.js";
import { firmWait, type Finding, type Look } from "./look.js";
import { chanceOfSoMany, SELDOM } from "./statistics.js";
import { abstain, fail, wait } from "./verdict.js";

interface Joiner {
  readonly name: string;
  /** The side that it joined on. */
  readonly side: SideName;
  readonly fate: "booting" | "up" | "failed";
}

/** Fewer than this may be bad luck, however many came up on the old side. */
const LEAST_TO_FAIL = 3;

function fateOf({ isBooting, downSinceMs, node }: NodeHealth, { nowMs, strategy }: Look): Joiner["fate"] {
  if (!isBooting && downSinceMs === undefined) return "up";
  return nowMs - (node.createdMs ?? nowMs) > strategy.deadlineMs ? "failed" : "booting";
}

const MINUTE_MS = 60_000;
/** Nodes join often if some were made in three of the last twelve spans of ten minutes. */
const OFTEN = { spans: 3, among: 12, spanMs: 10 * MINUTE_MS };
/** A stage that waits for a node to join begins its last bake within both of these. */
const PATIENCE = { bakes: 6, ms: 60 * MINUTE_MS };

/** Whether another node is likely to join soon, and the stage has not yet waited too long for it. */
function expectsJoiner({ strategy, progress, health, nowMs }: Look): boolean {
  const patienceMs = Math.min(PATIENCE.bakes * bakeMsOf(strategy, progress), PATIENCE.ms);
  if (nowMs >= Date.parse(progress.moved) + patienceMs) return false;
  const spansAgo = health.nodes.map(({ node }) => Math.floor((nowMs - (node.createdMs ?? 0)) / OFTEN.spanMs));
  return new Set(spansAgo.filter((ago) => ago < OFTEN.among)).size >= OFTEN.spans;
}

/** After the promotion nothing would undo a config that keeps new nodes from coming up. */
function waitForFirstJoiner(look: Look): Finding | undefined {
  if (look.record.cutoff < FULL || !expectsJoiner(look)) return undefined;
  const reason = "Nodes often join this fleet, so the last stage waits for one to come up on the candidate.";
  return { ...wait(reason), bakesAgain: true };
}

/** It remembers each node that it has seen boot, since one that fails to come up is soon deleted. */
export class JoinersGate {
  private readonly joiners = new Map<string, Joiner>();

  judge(look: Look): Finding | undefined {
    this.note(look);
    const all = [...this.joiners.values()];
    const named = (side: SideName, fate: Joiner["fate"]) =>
      all.filter((each) => each.side === side && each.fate === fate).map(({ name }) => name);
    const tally = (side: SideName) => {
      const hit = named(side, "failed").length;
      return { hit, of: hit + named(side, "up").length };
    };
    const [candidate, old, booting] = [tally("new"), tally("old"), named("new", "booting")];
    if (candidate.of + booting.length === 0) return waitForFirstJoiner(look);

    const shares = `${candidate.hit} of ${plural(candidate.of, "node")} that joined on the candidate did not come up, against ${old.hit} of ${old.of} on the old side`;
    const reason = candidate.hit > 0 ? `${shares}: ${listSome(named("new", "failed"))}.` : `${shares}.`;
    if (candidate.hit >= LEAST_TO_FAIL && chanceOfSoMany(candidate, old) <= SELDOM.toFail) return fail(reason);
    const mostFail = ({ hit, of }: typeof old) => hit * 2 > of;
    // If no node can join, the candidate is not to blame. But one unlucky node on the old side excuses only one.
    const isExcused = mostFail(old) && old.hit >= Math.min(candidate.hit + booting.length, LEAST_TO_FAIL);
    // One failure may be bad luck, and the next node will tell.
    if (mostFail(candidate) && !isExcused)
      return { ...firmWait(reason), bakesAgain: candidate.hit === 1 && expectsJoiner(look) };
    if (candidate.of > 0) return abstain(reason);
    return wait(`No node has come up on the candidate yet. Still booting: ${listSome(booting)}.`);
  }

  private note(look: Look): void {
    const { joiners } = this;
    // Whoever resumes has seen the nodes that failed until then.
    const sinceMs = Date.parse(look.progress.resumed ?? "") || 0;
    for (const { isBooting, node, side } of look.health.nodes) {
      const isNew = isBooting && (node.createdMs ?? 0) >= sinceMs && !joiners.has(node.name);
      if (isNew) joiners.set(node.name, { name: node.name, side, fate: "booting" });
    }
    const open = [...joiners.values()].filter(({ fate }) => fate !== "up");
    if (open.length === 0) return;
    const names = new Set(open.map(({ name }) => name));
    const present = new Map(
      look.health.nodes.filter(({ node }) => names.has(node.name)).map((each) => [each.node.name, each]),
    );
    for (const joiner of open) {
      const health = present.get(joiner.name);
      if (health?.state === "skipped") joiners.delete(joiner.name);
      else joiners.set(joiner.name, { ...joiner, fate: health ? fateOf(health, look) : "failed" });
    }
  }
}
