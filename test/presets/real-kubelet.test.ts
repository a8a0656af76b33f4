import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { statusFromNode } from "../../engine/adapters/kubernetes/pod-object.js";
import { resizing } from "../../engine/presets/kubelet/allocatable.js";
import { compareConfigz } from "../../engine/presets/kubelet/configz.js";
import { releaseOf } from "../../engine/presets/kubelet/releases.js";
import { lintKubelet } from "../../engine/presets/kubelet/lint.js";
import { KUBELET_FIELDS } from "../../engine/presets/kubelet/fields.js";
import { findKubelet } from "../../engine/presets/kubelet/node/process.js";
import { askKubelet } from "../../engine/presets/kubelet/node/trial-start.js";
import type { Files } from "../../engine/record/files.js";
import { startCluster, type Cluster } from "../support/cluster.js";
import { describeWithKubelet } from "../support/describe-with-kubelet.js";
import { startKubelet, type Kubelet } from "../support/kubelet.js";
import { tempDir, until } from "../support/processes.js";
import { BROAD, DISGUISED, dropIns, FATAL, FATAL_BY_DEFAULT, KUBEADM, UNREADABLE } from "./drop-ins.js";

const { name: KUBELET_VERSION, gates: FEATURE_GATES } = releaseOf();
const allow = Object.keys(KUBELET_FIELDS);
const errorsIn = (files: Files) => lintKubelet(files, { allow }).filter(({ severity }) => severity === "error");

describeWithKubelet(import.meta.url, `the kubelet preset beside a real kubelet ${KUBELET_VERSION}`, () => {
  let cluster: Cluster;
  let kubelet: Kubelet;
  beforeAll(async () => {
    cluster = await startCluster();
    kubelet = await startKubelet(cluster, { name: "worker-1", flags: ["--enable-controller-attach-detach=true"] });
  });
  afterAll(async () => {
    await kubelet?.stop();
    await cluster?.stop();
  });

  async function restartWith(files: Files) {
    for (const name of readdirSync(kubelet.dropInDir)) rmSync(join(kubelet.dropInDir, name));
    for (const [name, bytes] of files) writeFileSync(join(kubelet.dropInDir, name), bytes);
    await kubelet.restart();
  }

  async function configzWith(files: Files) {
    await restartWith(files);
    await kubelet.untilHealthy();
    return (await kubelet.configz()).body;
  }

  test("maxPods: 77 passes, reads back, and becomes the Node's capacity", async () => {
    const files = dropIns("maxPods: 77");
    expect(lintKubelet(files)).toEqual([]);
    expect(compareConfigz(files, await configzWith(files))).toEqual([]);
    const capacity = async () => (await cluster.request("GET", "/api/v1/nodes/worker-1")).body.status.capacity;
    await until(async () => (await capacity()).pods === "77", "the new capacity");
  });

  test("what a node would offer is what it then offers, with its agent's report and without", async () => {
    /** The number of pods differs from one to the next, and shows when the Node's status is the restarted kubelet's. */
    async function statusWith(files: Files, pods: number) {
      await restartWith(files);
      const status = async () => statusFromNode((await cluster.request("GET", "/api/v1/nodes/worker-1")).body);
      await until(async () => (await status()).capacity.pods === pods, "the new capacity");
      return status();
    }
    const DISK = "localStorageCapacityIsolation: true";
    const reserving = `${DISK}
kubeReserved: {cpu: 130m, memory: 0.3Gi, ephemeral-storage: 1M}
systemReserved: {cpu: 70m, memory: 100M}`;
    // A drop-in's evictionHard keeps the other default thresholds.
    const changes = [
      [dropIns(reserving, "maxPods: 61\nevictionHard: {nodefs.available: 3.3%}"), 61],
      [
        dropIns(
          reserving,
          "reservedSystemCPUs: '0'\npodsPerCore: 1\nevictionHard: {memory.available: 7%, nodefs.available: 100%}\nmaxPods: 61",
        ),
      ],
    ];
    let old = dropIns(`${DISK}\nmaxPods: 60`);
    let node = await statusWith(old, 60);
    for (const [candidate, pods = Math.min(61, node.capacity.cpu)] of changes) {
      const { sizing } = await findKubelet("worker-1", kubelet.dropInDir);
      const forecasts = [{ ...node, sizing }, node].map((each) => resizing(old, candidate).offers(each));
      [old, node] = [candidate, await statusWith(candidate, pods)];
      for (const forecast of forecasts) {
        expect([...forecast.keys()].sort()).toEqual(["cpu", "ephemeral-storage", "memory", "pods"]);
        for (const [resource, range] of forecast) {
          const offered = expect.closeTo(node.allocatable[resource], 2);
          expect([resource, range]).toEqual([resource, { least: offered, most: offered }]);
        }
      }
    }
  });

  test("read-back names what a healthy kubelet ignored, or took from a flag or a later drop-in", async () => {
    const ours = "maxPod: 88\nenableControllerAttachDetach: false\nregistryPullQPS: 0\npodsPerCore: 9";
    expect(compareConfigz(dropIns(ours), await configzWith(dropIns(ours, "registryPullQPS: 7")))).toEqual([
      { key: "maxPod", file: "10.conf", wanted: 88, actual: undefined },
      { key: "enableControllerAttachDetach", file: "10.conf", wanted: false, actual: true },
      { key: "registryPullQPS", file: "10.conf", wanted: 0, actual: 7 },
    ]);
  });

  test("the warnings about splitStream and enableDebuggingHandlers are true", async () => {
    const split = "{splitStream: true}";
    const files = dropIns(
      `logging: {options: {text: ${split}, json: ${split}}}\nfeatureGates: {LoggingAlphaOptions: true}`,
    );
    expect(compareConfigz(files, await configzWith(files))).toHaveLength(2);
    expect(await configzWith(dropIns("enableDebuggingHandlers: false"))).toContain("404");
  });

  test("a broad config passes and reads back, and all that /configz then shows is in the field list", async () => {
    const files = dropIns(BROAD, "evictionSoft: {memory.available: 300Mi}\nclusterDNS: [10.96.0.11]");
    expect(errorsIn(files)).toEqual([]);
    const configz = await configzWith(files);
    expect(compareConfigz(files, configz)).toEqual([]);

    const shown = Object.entries(configz.kubeletconfig);
    expect(errorsIn(dropIns(shown.map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join("\n")))).toEqual([]);
    expect(shown.length / allow.length).toBeGreaterThan(0.85);
  });

  test("the table of feature gates has each of its gates, with the default and the lock", async () => {
    await configzWith(dropIns("readOnlyPort: 10255"));
    const metrics = await until(async () => (await fetch("http://127.0.0.1:10255/metrics")).text(), "its metrics");
    const shown = [...metrics.matchAll(/^kubernetes_feature_enabled\{name="(\w+)".* (\d)$/gm)];
    const ours = [...FEATURE_GATES].map(([name, { byDefault }]) => [name, byDefault]);
    // The test's kubelet has this one switched on.
    expect(Object.fromEntries(shown.map(([, name, isOn]) => [name, isOn === "1"]))).toEqual({
      ...Object.fromEntries(ours),
      KubeletInUserNamespace: true,
    });

    await restartWith(dropIns(`featureGates: {${ours.map(([name, isOn]) => `${name}: ${!isOn}`).join(", ")}}`));
    await until(() => !kubelet.running(), "the kubelet to exit", 20_000);
    const refused = [...kubelet.log().matchAll(/feature gate (\w+) to \w+, feature is locked/g)].map(
      ([, name]) => name,
    );
    const locked = [...FEATURE_GATES.keys()].filter((name) => FEATURE_GATES.get(name).locked);
    expect(new Set(refused)).toEqual(new Set(locked));
  });

  test("kubeadm's zeros pass and read back", async () => {
    expect(errorsIn(dropIns(KUBEADM))).toEqual([]);
    expect(compareConfigz(dropIns(KUBEADM), await configzWith(dropIns(KUBEADM)))).toEqual([]);
  });

  test("every field reads back at its zero value", async () => {
    const zeros = { string: '""', duration: "0s", int32: "0", int64: "0", bool: "false" };
    // At zero these stop a kubelet or hide it from this test, and the last is given by a flag.
    const needed = `kind apiVersion enableServer enableDebuggingHandlers port healthzPort containerRuntimeEndpoint
      volumePluginDir imageGCHighThresholdPercent cpuCFSQuotaPeriod maxParallelImagePulls containerLogMaxFiles
      containerLogMaxWorkers containerLogMonitorInterval singleProcessOOMKill enableControllerAttachDetach`.split(
      /\s+/,
    );
    const lines = Object.entries(KUBELET_FIELDS)
      .filter(([key]) => !needed.includes(key))
      .filter(([, type]) => Array.isArray(type) || (typeof type === "string" && type in zeros))
      .map(([key, type]) => `${key}: ${Array.isArray(type) ? "[]" : zeros[type as keyof typeof zeros]}`);
    const files = dropIns(lines.join("\n"));
    expect(errorsIn(files)).toEqual([]);
    expect(compareConfigz(files, await configzWith(files))).toEqual([]);
  });

  async function answerTo(body: string) {
    const running = await findKubelet("worker-1", kubelet.dropInDir);
    const scratch = join(tempDir(), "check");
    const answer = await askKubelet(running, dropIns(body), scratch, new AbortController().signal);
    expect([existsSync(scratch), kubelet.running()]).toEqual([false, true]);
    return answer;
  }

  test.each(["rotateCertificates: true", "logging: {format: json, verbosity: 4}"])(
    "asked, it accepts %j",
    async (body) => {
      expect(await answerTo(body)).toEqual({ outcome: "accepted" });
    },
  );

  test.each([
    ["featureGates: {SidecarContainers: false}", "feature is locked to true"],
    ["featureGates: {Nope: true}", "unrecognized feature gate: Nope"],
    ["tlsCipherSuites: [TLS_DHE_RSA_WITH_AES_128_GCM_SHA256]", "not supported"],
    ["maxPods: many", "maxPods of type int32"],
    ["logging: {format: xml}", 'Invalid value: "xml"'],
    ["logging: {format: json}\nport: -3", "must be between 1 and 65535"],
  ])("asked, it rejects %j", async (body, words) => {
    expect(await answerTo(body)).toEqual({ outcome: "rejected", reason: expect.stringContaining(words) });
  });

  test.each([...FATAL, ...FATAL_BY_DEFAULT].map(([body]) => body))("it stops at %j", async (body) => {
    await restartWith(dropIns(body));
    await until(() => !kubelet.running(), "the kubelet to exit", 20_000);
    expect(kubelet.log()).toMatch(/command failed|failed to|invalid/i);
  });

  test.each([...DISGUISED, ...UNREADABLE])("it takes static pods from %j", async (body) => {
    expect((await configzWith(dropIns(body))).kubeletconfig.staticPodPath).toBe("/run/pods");
  });
});
