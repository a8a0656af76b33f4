import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { load, loadAll } from "js-yaml";
import { expect, onTestFinished, test } from "vitest";
import { STARTUP_TAINT } from "../../engine/adapters/kubernetes/startup-taint.js";
import { DISTRIBUTION_NAMES, install, VERSION } from "../../engine/index.js";
import { RELEASES } from "../compat/releases.js";
import { newAgent } from "../support/agents.js";
import { startCluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { startInstalledBy } from "../support/installed.js";
import { runProcess, tempDir } from "../support/processes.js";
import { directoryOf, ROOT } from "../support/rollout.js";
import { tool } from "../support/tools.js";

const CHART = join(ROOT, "deploy/helm/hashroll");

function helm(line, values = {}, kubeconfig = "/dev/null") {
  const home = tempDir("helm");
  const env = { KUBECONFIG: kubeconfig, HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home };
  const valueFlags = line.includes("deploy/helm") ? ["--values", "-"] : [];
  return runProcess(tool("helm"), [...line.split(" "), ...valueFlags], { env, input: JSON.stringify(values) });
}

const byName = (objects) =>
  Object.fromEntries(objects.map((each) => [`${each.kind} ${each.metadata.namespace}/${each.metadata.name}`, each]));

async function template(values: object, namespace = "kube-system") {
  const { code, stdout, stderr } = await helm(`template hashroll ${CHART} -n ${namespace}`, values);
  expect(code, stderr).toBe(0);
  return byName(loadAll(stdout).filter(Boolean));
}

/** The chart has fields for a private group, where `install` has `[namespace/]name[:label[=value]]`. */
function optionsOf({ privateGroups = [], ...values }) {
  const textOf = ({ namespace, name, label, value }) =>
    [namespace && `${namespace}/`, name, label && `:${label}`, value !== undefined ? `=${value}` : ""].join("");
  return { ...values, privateGroups: privateGroups.map(textOf) };
}

const POOL = "node-restriction.kubernetes.io/pool";
const PRIVATE_GROUPS = [
  { name: "control-plane" },
  { name: "007" },
  { name: "payments", label: POOL, value: "true" },
  { name: "unnamed", label: POOL, value: "" },
  { name: "edge", label: "node-role.kubernetes.io/edge" },
];

/** Every value of the first chart. */
const EVERYTHING = {
  image: "registry.example/hashroll:1",
  records: ["gpu", "1234"],
  startupTaint: true,
  roots: ["containerd", "sysctl"],
  allowFields: ["staticPodPath", "authentication"],
  prometheus: "http://prometheus:9090/$(A)%20",
  prometheusTokenSecret: "metrics",
  webhookSecret: "chat:address",
  clusterName: 'eu: "1" #{{ a }}',
  testImage: "pause:3",
  operators: ["sre", "yes"],
  viewers: ["system:authenticated"],
};

describeWith(["helm"], "the chart prints what install prints", () => {
  test.for([
    ["kube-system", {}],
    ["kube-system", EVERYTHING],
    ["platform", EVERYTHING],
    ["platform", { agents: "mount", distribution: "k3s", roots: ["sysctl"], records: ["gpu"] }],
    ["platform", { agents: "host", controller: false, anyRecord: true }],
    ["kube-system", { distribution: "eks", anyRecord: true, prometheus: "http://p", prometheusTokenFile: "/token" }],
    ["default", { distribution: "rke2", agents: "mount", webhookSecret: "chat" }],
    ["kube-system", { privateGroups: PRIVATE_GROUPS }],
    ["platform", { ...EVERYTHING, privateGroups: PRIVATE_GROUPS, agents: "mount", anyRecord: true }],
    ["platform", { privateGroups: [{ name: "gpu", namespace: "123" }], anyRecord: true }],
    [
      "kube-system",
      { privateGroups: [{ name: "gpu", namespace: "gpu" }], agents: "host", records: ["kubelet-default"] },
    ],
  ] as const)("in %s, with %j", async ([namespace, values]) => {
    // Helm must own no namespace that has records, since it would delete them with it.
    const printed = install({ ...optionsOf(values), namespace }).filter(
      ({ kind, metadata }) => kind !== "Namespace" || metadata.name === "hashroll-test",
    );
    expect(await template(values, namespace)).toEqual(byName(JSON.parse(JSON.stringify(printed))));
  });

  test("it has the package's version, and every distribution", () => {
    const read = (name: string) => load(readFileSync(join(CHART, name), "utf8"));
    expect(read("Chart.yaml")).toMatchObject({ version: VERSION, appVersion: VERSION });
    expect(Object.keys(read("distributions.yaml"))).toEqual(DISTRIBUTION_NAMES);
  });

  test("resources, tolerations and pull secrets reach the pods that they are for", async () => {
    const imagePullSecrets = [{ name: "registry" }];
    const [gpu, addons] = ["nvidia.com/gpu", "CriticalAddonsOnly"].map((key) => ({ key, operator: "Exists" }));
    const objects = await template({
      imagePullSecrets,
      privateGroups: [{ name: "gpu" }],
      agentResources: { requests: { memory: "100Mi" } },
      agentTolerations: [gpu],
      controllerResources: { limits: { memory: "1Gi" } },
      controllerTolerations: [addons],
    });
    for (const name of ["hashroll-agent", "hashroll-agent-gpu"]) {
      expect(objects[`DaemonSet kube-system/${name}`].spec.template.spec).toMatchObject({
        imagePullSecrets,
        // Only an agent can lift the startup taint.
        tolerations: [gpu, { key: STARTUP_TAINT, operator: "Exists" }],
        containers: [{ resources: { requests: { cpu: "10m", memory: "100Mi" } } }],
      });
    }
    expect(objects["Deployment kube-system/hashroll-controller"].spec.template.spec).toMatchObject({
      imagePullSecrets,
      tolerations: [addons],
      containers: [{ resources: { requests: { cpu: "50m", memory: "256Mi" }, limits: { memory: "1Gi" } } }],
    });
  });

  test.for([
    { agent: "api" },
    { distribution: "gke" },
    { records: ["other/gpu"] },
    { webhookSecret: "https://hooks.example/secret" },
    { privateGroups: [{ name: "gpu", label: "pool", value: "gpu" }] },
    { privateGroups: [{ name: "gpu", value: "gpu" }] },
    { agentResources: { memory: "1Gi" } },
  ])("its schema refuses %j", async (values) => {
    const refusal = { code: 1, stderr: expect.stringContaining("schema") };
    expect(await helm(`template hashroll ${CHART}`, values)).toMatchObject(refusal);
  });

  const gpu = { name: "gpu", label: POOL, value: "gpu" };
  test.for([
    ["needs its address", { prometheusTokenSecret: "metrics" }],
    ["not both", { prometheus: "http://p", prometheusTokenSecret: "metrics", prometheusTokenFile: "/token" }],
    ["leaves it out", { controller: false, webhookSecret: "chat" }],
    ["that every agent reads", { records: ["gpu"], privateGroups: [gpu] }],
    ["shares its name or its Nodes", { privateGroups: [gpu, { name: "gpu", namespace: "other" }] }],
    ["shares its name or its Nodes", { privateGroups: [gpu, { ...gpu, name: "other" }] }],
    ["shares its name or its Nodes", { privateGroups: [gpu, { name: "other", label: POOL }] }],
    ["where the pods that mount it run", { agents: "mount", privateGroups: [{ ...gpu, namespace: "other" }] }],
    ["would not be private", { anyRecord: true, privateGroups: [gpu] }],
  ] as const)("like install, it says %j of %j", async ([words, values]) => {
    expect(() => install(optionsOf(values))).toThrow(words);
    const refusal = { code: 1, stderr: expect.stringContaining(words) };
    expect(await helm(`template hashroll ${CHART} -n kube-system`, values)).toMatchObject(refusal);
  });
});

describeWith(["helm", "etcd", "kube-apiserver", "kubectl"], "the chart, on an API server", () => {
  const ours = async (cluster) => {
    const kinds =
      "daemonsets,deployments,clusterroles,roles,serviceaccounts,resourcequotas,validatingadmissionpolicies";
    return (await cluster.kubectl(["get", kinds, "-A", "-l", "app.kubernetes.io/name=hashroll", "-o", "name"])).stdout;
  };

  test("installs in a namespace of its own, and uninstalls", async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const installed = await helm(
      `install hashroll ${CHART} -n platform --create-namespace`,
      { ...EVERYTHING, privateGroups: PRIVATE_GROUPS },
      cluster.kubeconfig,
    );
    expect(installed.code, installed.stderr).toBe(0);
    expect(await ours(cluster)).toMatch(/daemonset.apps\/hashroll-agent[^]*resourcequota\/hashroll-critical-pods/);
    expect((await helm("uninstall hashroll -n platform", {}, cluster.kubeconfig)).code).toBe(0);
    expect(await ours(cluster)).toBe("");
  }, 120_000);

  test("upgrades the first chart with --reuse-values, which gives it none of its own defaults", async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const released = tempDir("chart");
    const input = execFileSync("git", ["archive", "fbfb517", "deploy/helm"], { cwd: ROOT });
    execFileSync("tar", ["-x"], { cwd: released, input });
    for (const [line, values] of [
      [`install hashroll ${released}/deploy/helm/hashroll -n kube-system`, EVERYTHING],
      [`upgrade hashroll ${CHART} -n kube-system --reuse-values`, {}],
    ] as const) {
      const { code, stderr } = await helm(line, values, cluster.kubeconfig);
      expect(code, stderr).toBe(0);
    }
    const { stdout } = await helm("get manifest hashroll -n kube-system", {}, cluster.kubeconfig);
    expect(byName(loadAll(stdout).filter(Boolean))).toEqual(await template(EVERYTHING));
  }, 120_000);

  test.for(RELEASES)(
    "takes over from release $name with no reload, and never owns the record",
    { timeout: 180_000 },
    async (release) => {
      const cluster = await startInstalledBy(release.script, []);
      onTestFinished(() => cluster.stop());
      await cluster.createNodes([{ name: "n1" }]);
      await cluster.run(`init ${directoryOf({ "app.conf": "v1" })}`);
      const { kubeconfig } = await cluster.agentOn("n1");
      const released = newAgent("n1", { kubeconfig }, undefined, release.script);
      expect((await released.once()).code).toBe(0);
      const record = async () =>
        (await cluster.request("GET", "/api/v1/namespaces/kube-system/configmaps/kubelet-default")).body;
      const [recordBefore, reloadsBefore] = [await record(), released.reloads()];

      const takingOver = `upgrade --install hashroll ${CHART} -n kube-system --take-ownership --force-conflicts`;
      const upgraded = await helm(takingOver, {}, cluster.kubeconfig);
      expect(upgraded.code, upgraded.stderr).toBe(0);
      // The DaemonSet's next pod has the same account, and the same directories of the host.
      const upgradedAgent = newAgent("n1", { kubeconfig }, released.home);
      expect([(await upgradedAgent.once()).code, upgradedAgent.reloads()]).toEqual([0, reloadsBefore]);
      const daemonSet = await cluster.request("GET", "/apis/apps/v1/namespaces/kube-system/daemonsets/hashroll-agent");
      expect(daemonSet.body.spec.template.spec).toMatchObject(
        JSON.parse(JSON.stringify(install().at(-1))).spec.template.spec,
      );

      expect((await helm("uninstall hashroll -n kube-system", {}, cluster.kubeconfig)).code).toBe(0);
      expect([await ours(cluster), await record()]).toEqual(["", recordBefore]);
    },
  );
});
