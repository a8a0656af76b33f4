// docs/tutorial.md from its third step on, typed from the page, in a cluster that has never had hashroll.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { VERSION } from "../../engine/index.js";
import { ROOT } from "../support/rollout.js";
import { REGISTRY } from "./registry.js";
import { DROP_IN, runsAllPods, webPods, type Rig } from "./rig.js";
import { unmet, type Result, type Scenario } from "./scenario.js";
import { IMAGE } from "./supplies.js";
import { codeBlocksOf, openTerminal } from "./terminal.js";

const PAGE = readFileSync(join(ROOT, "docs/tutorial.md"), "utf8")
  .split("## 3. ")[1]
  .replace(/^npm run image.*\n/m, "")
  .replaceAll("registry.example", REGISTRY)
  .replaceAll("--bake 2m", "--bake 30s");
const [INSTALL, INVENTORY, PREVIEW, APPLY, APPLY_BAD, LEAVE] = codeBlocksOf(PAGE);
const ROLLOUT = process.env.TEST_ROLLOUT ?? join(ROOT, "dist/cli/rollout.js");
const KINDS = "daemonsets,deployments,configmaps,leases,clusterroles,validatingadmissionpolicies,namespaces";

async function followTutorial(rig: Rig): Promise<Result> {
  const { cluster, observer } = rig;
  const { type } = openTerminal(rig, ROLLOUT);
  const pods = async () => webPods(await observer.look()).map(({ name, restarts, ready }) => [name, restarts, ready]);
  const podLimits = () => cluster.admin("get nodes -o jsonpath={.items[*].status.capacity.pods}");
  await cluster.registry.push(IMAGE, `hashroll:${VERSION}`);
  await observer.until("every pod to be Ready", runsAllPods);
  const [podsBefore, limitsBefore] = [await pods(), await podLimits()];

  const installed = await type(INSTALL);
  const [inventory, preview, good] = [await type(INVENTORY), await type(PREVIEW), await type(APPLY)];
  const [limits, runs] = [await podLimits(), await rig.kubeletRuns()];
  const bad = await type(APPLY_BAD);
  await type("rollout status");
  const runsAfterBad = await rig.kubeletRuns();
  const left = await type(LEAVE);
  const objects = await cluster.admin(`get ${KINDS} -A -o name`);

  const remains = await rig.onEach(
    `find /etc/kubernetes /etc/systemd/system /var/lib/hashroll -type f '(' -name ${DROP_IN} -o -path '*hashroll*' ')'`,
  );
  const podsAfter = await pods();
  const podsLost = podsBefore.filter((pod) => !podsAfter.some((each) => String(each) === String(pod))).length;
  return {
    nodesReached: runs.length,
    podsLost,
    rollbackMs: undefined,
    verdict: `The good change exits ${good.code}, the bad one ${bad.code}, and uninstall ${left.code}.`,
    failures: unmet({
      "doctor finds nothing": installed.code === 0,
      "the inventory has both nodes": inventory.code === 0 && inventory.stdout.includes("2 nodes"),
      "the preview shows the change": preview.code === 0 && /maxPods .*77/.test(preview.stdout),
      "the good change reaches both kubelets": good.code === 0 && limits === "77 77",
      "the bad one is stopped with no restart": bad.code === 4 && String(runsAfterBad) === String(runs),
      "the kubelets end as they began": left.code === 0 && (await podLimits()) === limitsBefore,
      "nothing is left in the cluster": !objects.includes("hashroll"),
      "nothing is left on the nodes": remains.join("") === "",
      "no pod is lost": podsLost === 0,
    }),
  };
}

export const TUTORIAL: Scenario = {
  name: "tutorial",
  settings: "maxPods: 77\nimageGCHighThresholdPercent: 50",
  meanwhile: "one after the other, between installing and leaving",
  agents: "none",
  run: followTutorial,
};
