import { EXIT_CODES } from "../../engine/base/errors.js";
import { shortfallOf } from "../../engine/operations/endings.js";
import { planAll } from "../../engine/operations/plan.js";
import { run } from "../../engine/operations/run.js";
import { shortRevision } from "../../engine/record/files.js";
import { formatRef } from "../../engine/record/record.js";
import { strategyOf } from "../../engine/record/strategy.js";
import { plural } from "../../engine/base/text.js";
import { load } from "../../engine/store/target.js";
import { gateOptions, type GateFlags } from "../input/gates.js";
import { readStrategy, type StrategyFlags } from "../input/strategy.js";
import type { Invocation } from "../invocation.js";
import { bold, dim, green, red, yellow } from "../render/lines.js";
import { renderFullPlan } from "../render/plan.js";
import { showProgress } from "../render/progress.js";
import { renderStatus } from "../render/status.js";

export default async function (call: Invocation<StrategyFlags & GateFlags & { dryRun?: boolean; expect?: string }>) {
  const { flags, out, err } = call;
  const strategy = await readStrategy(flags, async () => strategyOf((await load(await call.target())).record).spec);
  const options = { strategy, expect: flags.expect, ...gateOptions(flags) };
  const target = await call.target();
  if (flags.dryRun) {
    call.show(await planAll(target, options), (plan) => [
      [yellow("Dry run, nothing written.")],
      ...renderFullPlan(plan),
    ]);
    return 0;
  }

  if (!flags.json && !out.live) out.print([[bold(formatRef(target.ref)), dim(` in ${target.store.location}`)]]);
  const driven = await run(target, { ...options, ...showProgress(call), signal: call.signal });
  const { ending, status } = driven;
  const shortfall = shortfallOf(driven);
  err.erase();
  if (flags.json) out.json({ ending, ...status });
  else if (out.live) out.page([...renderStatus({ ...status, reason: null }), ""]);
  if (!shortfall) {
    const where = status.nodes ? ` on ${plural(status.nodes.total, "node")}` : "";
    if (!flags.json) out.print([[green(`Promoted ${shortRevision(status.old.revision)}${where}.`)]]);
    return 0;
  }
  err.print([
    [(ending === "rolled-back" ? red : yellow)(shortfall.message)],
    call.suggest(shortfall.next ?? "rollout status"),
  ]);
  return EXIT_CODES[shortfall.kind];
}
