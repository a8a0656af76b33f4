// A release is killed in the middle of a drain, or between two waves. Then the roles are upgraded, and this checkout's
// driver carries on with the release's agents.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { newAgent, stopAgents, untilRunning, type TestAgent } from "../support/agents.js";
import { startInstalledBy } from "../support/installed.js";
import { podObject, POD_STATUS, setPodStatus } from "../support/pod-objects.js";
import { tempDir } from "../support/processes.js";
import { directoryOf, rollout, startRollout } from "../support/rollout.js";
import { CURRENT, releasesSince, type Version } from "./releases.js";

const CONTEXTS = ["staging", "prod"];
const WAVES = "--contexts staging,prod";
const PODS = "/api/v1/namespaces/default/pods";
const BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
const drained = (text: string) =>
  directoryOf({ "hashroll.layout.yaml": "files: [{match: app.conf, disruption: drain}]", "app.conf": text });

describe.for(releasesSince("fbfb517"))("what release $name left on clusters", { timeout: 180_000 }, (release) => {
  const clusters: Awaited<ReturnType<typeof startInstalledBy>>[] = [];
  const agents: TestAgent[] = [];
  const env = { KUBECONFIG: join(tempDir("kubeconfig"), "config") };

  async function type({ script }: Version, line: string, code = 0) {
    const exit = await rollout([...line.split(" "), "--json"], { script, env });
    expect(exit.code, `rollout ${line}\n${exit.stderr}`).toBe(code);
    return exit.json;
  }

  async function installRoles({ script }: Version) {
    const { stdout: input } = await rollout(["install", "--image", "hashroll:test"], { script });
    for (const cluster of clusters) expect((await cluster.kubectl(["apply", "-f", "-"], { input })).code).toBe(0);
  }

  /** Has the release type this line, kills it once `isHalfWay`, and upgrades the roles. */
  async function upgradeDuring(line: string, isHalfWay: () => Promise<boolean>) {
    const command = startRollout(line.split(" "), { script: release.script, env });
    await command.until(isHalfWay, `the middle of ${line}`, 60_000);
    await command.stop("SIGKILL");
    await installRoles(CURRENT);
  }

  beforeAll(async () => {
    while (clusters.length < CONTEXTS.length) clusters.push(await startInstalledBy(release.script, []));
    const entries = (key: string, valueOf) =>
      CONTEXTS.map((name, index) => ({ name, [key]: valueOf(clusters[index], name) }));
    const config = {
      clusters: entries("cluster", ({ url, caFile }) => ({ server: url, "certificate-authority": caFile })),
      users: entries("user", ({ tokens }) => ({ token: tokens.operator })),
      contexts: entries("context", (_, name) => ({ cluster: name, user: name })),
    };
    writeFileSync(env.KUBECONFIG, JSON.stringify(config));
    await type(release, `init ${directoryOf({ "app.conf": "v1" })} --stages 100 --bake 0s ${WAVES}`);
    for (const cluster of clusters) {
      await cluster.createNodes([{ name: "n1" }]);
      const { kubeconfig } = await cluster.agentOn("n1");
      agents.push(newAgent("n1", { kubeconfig, reportEvery: "1s" }, undefined, release.script));
    }
    await Promise.all(agents.map((agent) => agent.start()));
  }, 300_000);
  afterAll(() => Promise.all([stopAgents(agents), ...clusters.map((cluster) => cluster.stop())]));

  test("a later wave waits for its turn, and then takes it", async () => {
    await type(release, `start ${directoryOf({ "app.conf": "v2" })} --bake 5s ${WAVES}`);
    await upgradeDuring(`run ${WAVES}`, async () => agents[0].loaded()["app.conf"] === "v2");

    expect(await type(CURRENT, "run --context prod", 3)).toMatchObject({ percent: 0, reason: { code: "wave" } });
    expect(agents[1].loaded()).toEqual({ "app.conf": "v1" });
    expect(await type(CURRENT, `run ${WAVES}`)).toMatchObject({ ending: "promoted" });
    await untilRunning(agents, { "app.conf": "v2" });
  });

  describe("a Node that is cordoned, with a budget in the way of its drain", () => {
    const node = async () => (await clusters[0].request("GET", "/api/v1/nodes/n1")).body;
    const podNames = async () => (await clusters[0].request("GET", PODS)).body.items.map((pod) => pod.metadata.name);

    async function allowEvictions(disruptionsAllowed: number) {
      const status = { observedGeneration: 1, disruptionsAllowed, desiredHealthy: 1, currentHealthy: 1 };
      expect((await clusters[0].request("PATCH", `${BUDGETS}/web/status`, { status })).status).toBe(200);
    }

    beforeAll(async () => {
      await clusters[0].create("/api/v1/namespaces/default/serviceaccounts", { metadata: { name: "default" } });
      await clusters[0].create(BUDGETS, { metadata: { name: "web" }, spec: { minAvailable: 1, selector: {} } });
    });

    test.for([
      { verb: "rollback", files: "v2", pods: ["web"] },
      { verb: "run", files: "v3", pods: [] },
    ])("is back in service after $verb", async ({ verb, files, pods }) => {
      await installRoles(release);
      const { metadata, spec } = podObject({ name: "web", node: "n1", owner: "ReplicaSet/web" });
      await clusters[0].create(PODS, { metadata, spec: { ...spec, terminationGracePeriodSeconds: 0 } }, [409]);
      await setPodStatus(clusters[0], "web", POD_STATUS.ready);
      await allowEvictions(0);
      await type(release, `start ${drained("v3")} --context staging`);
      await upgradeDuring("run --context staging", async () => (await node()).spec.unschedulable);

      if (verb === "run") await allowEvictions(1);
      await type(CURRENT, `${verb} --context staging`);
      const { spec: after, metadata: marks } = await node();
      expect([after.unschedulable, marks.annotations?.["hashroll.io/drain"]]).toEqual([undefined, undefined]);
      expect([agents[0].loaded()["app.conf"], await podNames()]).toEqual([files, pods]);
    });
  });
});
