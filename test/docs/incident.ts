// A small fleet on a real cluster, for a test to get into trouble and then type its way out of.
import { symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect } from "vitest";
import * as engine from "../../engine/index.js";
import { openRecord } from "../agent/records.js";
import { TOY_SERVICE } from "../support/agents.js";
import type { Cluster } from "../support/cluster.js";
import { runProcess, tempDir } from "../support/processes.js";
import { filesOf, ROLLOUT } from "../support/rollout.js";
import { tool } from "../support/tools.js";

/** With this salt these names are in bucket order, so the first is the canary. */
const SALT = 7;
const NAMES = ["node-1", "node-2", "node-3"];
export const STRATEGY = { stages: ["1node", "100%"], bake: "0s", maxInFlight: "100%" };
/** Each load is logged by the config's text, so that a test can tell all that a node has ever run. */
const HOOKS = {
  reload: `${TOY_SERVICE.reload}; cat loaded/* >> loads; echo >> loads`,
  reportEvery: "1s",
};

export const config = (text: string) => ({ "app.conf": text });
export type Incident = Awaited<ReturnType<typeof startIncident>>;

/** The default record, with the config "good" on each node. */
export async function startIncident(cluster: Cluster, size: number) {
  await cluster.request("DELETE", "/api/v1/nodes");
  await cluster.request("DELETE", "/api/v1/namespaces/kube-system/configmaps");
  await cluster.request("DELETE", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases");
  const names = NAMES.slice(0, size);
  await cluster.createNodes(names.map((name) => ({ name })));
  const record = await openRecord({ kubeconfig: cluster.kubeconfig, name: "kubelet-default" });
  await record.init(config("good"), { strategy: STRATEGY });
  const nodes = names.map((name) => record.node(name, HOOKS));
  await Promise.all(nodes.map((node) => node.start()));

  const bin = tempDir("bin");
  symlinkSync(ROLLOUT, join(bin, "rollout"));
  symlinkSync(tool("kubectl"), join(bin, "kubectl"));
  const env = { PATH: bin + delimiter + process.env.PATH, KUBECONFIG: cluster.kubeconfig, KUBECACHEDIR: bin };

  /** Waits until each node, in bucket order, has this config on disk and has loaded it. */
  async function untilRunning(...texts: string[]) {
    const running = () => nodes.map((node) => [node.files(), node.loaded()]);
    await expect.poll(running, { timeout: 30_000 }).toEqual(texts.map((text) => [config(text), config(text)]));
  }

  return {
    cluster,
    record,
    nodes,
    /** What stands for each word in capitals in a command. */
    placeholders: {} as Record<string, string>,
    untilRunning,
    shell: (script: string) => runProcess("sh", ["-e", "-c", script], { env }),
    /** Every config that each node's service has loaded, in order. */
    loads: () => nodes.map((node) => node.lines("loads").join(" ")),
    start: (text: string, strategy?: engine.StrategySpec) =>
      engine.start(record.target, filesOf(config(text)), { salt: SALT, strategy }),
    advance: (to: string) => engine.advance(record.target, { to, now: true }),

    /** Drives the rollout, which must end in this way. */
    async run(ending: engine.Ending, options?: engine.RunOptions) {
      const driven = await engine.run(record.target, options);
      expect(driven.ending, driven.status.reason?.message).toBe(ending);
      return driven.status;
    },
    /** For a stage that was given a short deadline to make it pause. On a busy machine, healthy nodes could miss it too. */
    lengthenDeadline: () =>
      record.edit(
        (data) => (data["rollout.json"] = data["rollout.json"].replace(/"deadline":"\w+"/, '"deadline":"1m"')),
      ),
  };
}
