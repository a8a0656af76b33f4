// The last look before a slice: would the pods of its nodes still fit?
import { clip } from "../../base/text.js";
import { describeMisfits } from "../../gates/fit.js";
import { firmWait, type Finding } from "../../gates/look.js";
import { abstain, pause } from "../../gates/verdict.js";
import { factsOf } from "../../layout/kinds.js";
import type { Resizing } from "../../presets/preset.js";
import type { GateContext, Judge, Request } from "../judge.js";
import { checkFit, resizingBy } from "./check-fit.js";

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
    if (!entering?.length) return undefined;
    this.resizing ??= { value: await resizingBy(this.context.target, record) };
    if (!this.resizing.value) return undefined;
    const slice = entering.join();
    if (this.last?.slice !== slice || nowMs - this.last.atMs >= ANSWER_STANDS_MS)
      this.last = { slice, atMs: nowMs, finding: this.check(this.resizing.value, entering, request) };
    return this.last.finding;
  }

  private async check(resizing: Resizing, entering: readonly string[], { health, signal }: Request): Promise<Finding> {
    const { target, fleet, use } = this.context;
    const reports = new Map(health.nodes.map(({ node, report }) => [node.name, report]));
    const nodes = entering.map((name) => {
      const [node, report] = [fleet.cluster.nodes.items.get(name), reports.get(name)];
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
