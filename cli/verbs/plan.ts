// `plan`, and its verdict for a dry run of `start` or `apply`.
import {
  badInput,
  EXIT_CODES,
  HashrollError,
  inEachCluster,
  parseShare,
  plan,
  planAll,
  planConfig,
} from "../../engine/index.js";
import type { Files, StartOptions } from "../../engine/index.js";
import { PLAN, PLAN_CONFIG } from "../flags/sets.js";
import { readGivenConfig } from "../input/files.js";
import type { Invocation } from "../input/invocation.js";
import { startRequest } from "../input/start-request.js";
import { markdownOfPlans, renderConfigPlans, type PlanIn } from "../render/config-plan.js";
import { renderFullPlan, renderPlan } from "../render/plan.js";

/** Whether a PATH was given. A flag that is for the other kind of plan is refused. */
export function plansConfig(call: Invocation): boolean {
  const hasPath = call.args.length > 0;
  const [stray] = hasPath ? Object.keys(call.read(PLAN)) : Object.keys(call.read(PLAN_CONFIG));
  if (stray !== undefined) {
    const why = hasPath
      ? "--to is for the candidate that has been started, so it takes no PATH."
      : "These flags are for a config that has not been started, so they need its PATH.";
    throw badInput("usage", why);
  }
  return hasPath;
}

export async function planVerb(call: Invocation): Promise<number> {
  if (plansConfig(call)) return planConfigVerb(call);
  const { to } = call.read(PLAN);
  if (to !== undefined) parseShare(to);
  const target = await call.target();
  if (to === undefined) call.show(await call.busy("Reading the fleet", planAll(target)), renderFullPlan);
  else call.show(await call.busy("Reading the fleet", plan(target, to)), renderPlan);
  return 0;
}

export async function planConfigVerb(call: Invocation): Promise<number> {
  const given = await readGivenConfig(call);
  const request = await startRequest(call, given);
  const render = (plans: readonly PlanIn[]) =>
    call.read(PLAN_CONFIG).markdown ? markdownOfPlans(plans) : renderConfigPlans(plans);

  if (call.contexts === undefined) {
    const result = await call.busy("Reading the fleet", planConfig(await call.target(), given.files, request));
    call.show(result, () => render([{ result }]));
    return result.ok ? 0 : EXIT_CODES.refused;
  }
  const planning = inEachCluster(await call.clusters(), (target) => planConfig(target, given.files, request));
  const clusters = await call.busy("Reading the clusters", planning);
  const plans = clusters.map(({ context, result, error }) => ({ context, result: error ? error.message : result }));
  call.show({ clusters }, () => render(plans));
  if (clusters.some(({ result }) => result?.ok === false)) return EXIT_CODES.refused;
  return clusters.some(({ error }) => error) ? EXIT_CODES.unavailable : 0;
}

/** A dry run says what the driver would refuse too. */
export async function requireDrivable(call: Invocation, files: Files, request: StartOptions): Promise<void> {
  if (!request.dryRun) return;
  for (const target of await call.targets()) {
    const { refusals, plan: laidOut } = await planConfig(target, files, { ifChanged: false, ...request });
    // With no plan, the dry run has said all that there is to say.
    if (!laidOut || !refusals[0]) continue;
    const where = call.contexts === undefined ? "" : `In ${target.store.location}: `;
    throw new HashrollError("refused", refusals[0].code, where + refusals[0].message, { next: "rollout plan PATH" });
  }
}
