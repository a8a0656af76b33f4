import { plan, planAll } from "../../engine/operations/plan.js";
import { parseShare } from "../../engine/record/share.js";
import type { Invocation } from "../invocation.js";
import { renderFullPlan, renderPlan } from "../render/plan.js";

export default async function (call: Invocation<{ to?: string }>) {
  const { to } = call.flags;
  if (to !== undefined) parseShare(to);
  const target = await call.target();
  if (to === undefined) call.show(await call.busy("Reading the fleet", planAll(target)), renderFullPlan);
  else call.show(await call.busy("Reading the fleet", plan(target, to)), renderPlan);
}
