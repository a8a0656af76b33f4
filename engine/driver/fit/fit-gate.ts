// The last look before a slice: would the pods of its nodes still fit?
import { hasCode } from "../../base/errors.js";
import { clip } from "../../base/text.js";
import { describeMisfits } from "../../gates/fit.js";
import { firmWait, type Finding } from "../../gates/look.js";
import { abstain, pause } from "../../gates/verdict.js";
import { factsOf } from "../../layout/kinds.js";
import type { Resizing } from "../../presets/preset.js";
import { resizingOf } from "../../presets/resizing.js";
import { knownFiles } from "../../store/archive.js";
import type { GateContext, Judge, Request } from "../judge.js";
import { judgesWorkload } from "../workload/workload-gate.js";
import { checkFit } from "./check-fit.js";

/** A slice that is held up is thought about many times a second, so an answer about it stands for this long. */
const ANSWER_STANDS_MS = 2000;

const WAYS_FORWARD =
  "Move pods away (kubectl drain NODE) and resume, or start a candidate that leaves more room. " +
  'To go on and lose pods, resume and run with a strategy that has "workload: false".';

export class FitGate implements Judge {
  private resizing: { readonly value: Resizing | undefined } | undefined;
  private last: { readonly slice: string; readonly atMs: number; readonly finding: Promise<Finding> } | undefined;

  constructor(private readonly context: GateContext) {}

  async judge(request: Request): Promise<Finding | undefined> {
    const { record, entering, nowMs } = request;
    const { target } = this.context;
    if (!entering?.length || !judgesWorkload(target, record)) return undefined;
    const files = (side: "old" | "new") => knownFiles(target, record, side);
    this.resizing ??= { value: resizingOf(await files("old"), await files("new")) };
    if (!this.resizing.value) return undefined;
    const slice = entering.join();
    if (this.last?.slice !== slice || nowMs - this.last.atMs >= ANSWER_STANDS_MS)
      this.last = { slice, atMs: nowMs, finding: this.check(this.resizing.value, entering, request) };
    return this.last.finding;
  }

  private async check(resizing: Resizing, entering: readonly string[], { health, signal }: Request): Promise<Finding> {
    const { target, fleet, use } = this.context;
    const reports = new Map(health.nodes.map(({ node, report }) => [node.name, report]));
    const runsOldSide = health.old.flatMap(({ node, state }) => (state === "updated" ? node.name : []));
    const keepsItsRoom = new Set(resizing.onlyGrows ? runsOldSide : []);
    const names = entering.filter((name) => !keepsItsRoom.has(name));
    const whole = await fleet.wholeNodes(names, signal).catch((error: unknown) => {
      // Whoever names the fleet in a file need not have the right to read Nodes.
      if (!hasCode(error, "forbidden")) throw error;
    });
    const nodes = names.map((name) => {
      const [node, report] = [whole?.get(name), reports.get(name)];
      return {
        name,
        status: node?.status,
        sizing: report?.sizing,
        facts: factsOf(node ?? { name, labels: {} }, report),
      };
    });
    const { fit: found, error } = await checkFit(target.store.pods, resizing, nodes, signal);
    const fit = { ...found, fields: resizing.fields };
    const lasting = fit.misfits.filter(({ isEmptying }) => !isEmptying);
    const advice = use === "drive" || use === "follow" ? ` ${WAYS_FORWARD}` : "";
    if (lasting.length > 0) return { ...pause(clip(describeMisfits(lasting), 900) + advice), fit };
    if (error) return { ...firmWait(clip(error.message, 500)), fit, error };
    if (fit.misfits.length > 0) return { ...firmWait(describeMisfits(fit.misfits)), fit };
    return { ...abstain("No node is known to lack room."), fit };
  }
}
