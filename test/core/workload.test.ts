// The workload gate's judgement. Each case changes a small cluster after its first slice, and reads the verdicts.
import { describe, expect, test } from "vitest";
import type { Pod } from "../../engine/fleet/pod.js";
import { nextBaseline, planSample, SAMPLE_SIZE } from "../../engine/gates/workload/baseline.js";
import { judgeWorkload, NO_MEMORY } from "../../engine/gates/workload/judge.js";
import { plannedResources } from "../../engine/gates/workload/planned.js";
import { resolveStrategy } from "../../engine/record/strategy.js";
import { podOf } from "../support/pod-values.js";

const STARTED_MS = Date.parse("2030-01-07T00:00:00Z");
const GI = 2 ** 30;

/** Nodes n1, n2… each with an agent and `work`. The first `canaries` take the candidate at second 0. */
function cluster({
  size = 3,
  canaries = 1,
  work = ["web", "web", "web", "web"],
  planned = ["pods", "memory"],
  strategy = {},
} = {}) {
  const nodes = Array.from({ length: size }, (_, index) => ({
    name: `n${index + 1}`,
    zone: undefined,
    side: "old",
    passedEarlier: false,
    progress: "updated",
    status: { allocatable: { pods: 110, memory: 8 * GI, "example.com/gpu": 1 }, problems: {} },
  }));
  const state = { seconds: 0, baseline: undefined, memory: NO_MEMORY, mayReadPods: true };
  let pods = nodes.flatMap(({ name }) => ["agent", ...work].map((kind, at) => podOf(name, `${kind}-${name}.${at}`)));
  const nowMs = () => STARTED_MS + state.seconds * 1000;
  const hasEnded = (pod: Pod) => ["rejected", "evicted", "failed"].includes(pod.state);
  const evidence = () => ({
    nowMs: nowMs(),
    startedMs: STARTED_MS,
    nodes: structuredClone(nodes),
    lost: state.mayReadPods ? pods.filter((pod) => hasEnded(pod) && pod.state !== "failed") : undefined,
    lists: new Map(
      (state.mayReadPods ? nodes : []).map(({ name }) => [
        name,
        { atMs: nowMs(), pods: pods.filter((pod) => pod.node === name && !hasEnded(pod)) },
      ]),
    ),
  });
  function takeBaseline(entering: Set<string>) {
    const plan = planSample(state.baseline, structuredClone(nodes), entering);
    state.baseline = nextBaseline("1", state.baseline, evidence(), { entering, plan });
  }
  const raise = (to: number) => nodes.slice(0, to).forEach((node) => (node.side = "new"));
  return {
    state,
    nodes,
    nowMs,
    node: (name: string) => nodes.find((node) => node.name === name).status,
    /** Changes the first `count` pods whose names match. */
    set(pattern: RegExp, change: Partial<Pod>, count = Infinity) {
      pods = pods.map((pod) => (pattern.test(pod.id) && count-- > 0 ? { ...pod, ...change } : pod));
    },
    add(node: string, names: string[], more: Partial<Pod> = {}) {
      pods.push(...names.map((name) => podOf(node, name, { createdMs: nowMs(), ...more })));
    },
    remove: (pattern: RegExp) => (pods = pods.filter(({ id }) => !pattern.test(id))),
    slice(to = canaries) {
      for (const node of nodes) node.passedEarlier = node.side === "new";
      takeBaseline(new Set(nodes.slice(0, to).flatMap(({ name, side }) => (side === "old" ? name : []))));
      raise(to);
    },
    sliceByHand() {
      raise(canaries);
      takeBaseline(new Set());
    },
    /** Looks now and then every ten seconds up to this second, and gives the last answer or the first failure. */
    until(seconds: number) {
      for (; ; state.seconds += 10) {
        const rules = { strategy: resolveStrategy(strategy), planned: new Set(planned), bakeEndsMs: undefined };
        const judged = judgeWorkload({ ...evidence(), ...rules, baseline: state.baseline }, state.memory);
        state.memory = judged.memory;
        if (judged.answer.outcome === "fail" || state.seconds >= seconds)
          return { ...judged.answer, at: state.seconds };
      }
    },
  };
}

type Cluster = ReturnType<typeof cluster>;
const crashing = (c: Cluster, restarts = 3) => ({ state: "unready", restarts, crashedMs: c.nowMs() }) as const;
const UNREADY = { state: "unready" } as const;
const STUCK = { state: "starting", reason: "ContainerCreating" } as const;
const OUT_OF_PODS = { state: "rejected", reason: "OutOfpods" } as const;
const EVICTED = { state: "evicted", reason: "Evicted" } as const;
const MIXED = Array.from({ length: 30 }, (_, index) => `app${index}`);

describe("harm fails", () => {
  test.for<[string, object, (c: Cluster) => unknown, number, string | RegExp]>([
    [
      "rejected pods",
      {},
      (c) => c.set(/web-n1/, OUT_OF_PODS, 2),
      0,
      "n1: 2 pods failed as OutOfpods since its kubelet restarted (shop/web-n1.1, shop/web-n1.2).",
    ],
    [
      "one running pod rejected, among many nodes",
      { size: 200, canaries: 100 },
      (c) => c.set(/web-n77/, OUT_OF_PODS, 1),
      0,
      "n77: 1 pod failed",
    ],
    ["an eviction", {}, (c) => c.set(/web-n1/, EVICTED, 1), 0, "n1: 1 pod failed as Evicted"],
    ["pressure", {}, (c) => (c.node("n1").problems.DiskPressure = 0), 0, "n1: DiskPressure turned bad."],
    [
      "pressure on one canary of three",
      { size: 300, canaries: 3 },
      (c) => (c.node("n2").problems.PIDPressure = 0),
      0,
      "n2: PIDPressure",
    ],
    ["another condition", {}, (c) => (c.node("n1").problems.KernelDeadlock = 0), 90, "n1: KernelDeadlock turned bad."],
    [
      "fewer places than pods, all still running",
      {},
      (c) => (c.node("n1").allocatable.pods = 3),
      0,
      "n1: allocatable pods fell to 3, but its pods hold 5.",
    ],
    [
      "a shrink that the candidate does not ask for",
      { planned: [] },
      (c) => (c.node("n1").allocatable.memory = GI),
      90,
      /memory fell to 1024Mi.* it was 8192Mi/,
    ],
    [
      "a device that stays away",
      {},
      (c) => delete c.node("n1").allocatable["example.com/gpu"],
      90,
      "example.com/gpu fell to 0",
    ],
    ["pods that stay unready", {}, (c) => c.set(/web-n1/, UNREADY), 90, "n1: 4 pods stopped being Ready"],
    [
      "pods that keep restarting",
      {},
      (c) => c.set(/web-n1/, { ...crashing(c), state: "ready" }),
      0,
      "n1: 4 pods kept restarting",
    ],
    [
      "new pods that never start",
      {},
      (c) => c.add("n1", ["web-a", "web-b"], STUCK),
      300,
      "n1: 2 pods did not start, in ContainerCreating",
    ],
    [
      "new pods that are never Ready",
      {},
      (c) => c.add("n1", ["web-a", "web-b"], UNREADY),
      300,
      "2 pods never became Ready",
    ],
    [
      "one pod in five, of many workloads",
      { size: 30, work: MIXED },
      (c) => c.set(/app\d?[05]-n1\./, UNREADY),
      90,
      "n1: 6 pods stopped",
    ],
    [
      "one pod on each node, of many workloads",
      { size: 40, canaries: 15, work: MIXED.slice(0, 5) },
      (c) => c.nodes.slice(0, 15).forEach(({ name }, at) => c.set(new RegExp(`app${at % 5}-${name}\\.`), UNREADY)),
      90,
      "Also on",
    ],
    [
      "only the network's DaemonSet",
      { size: 30, canaries: 5, work: ["cni", ...MIXED] },
      (c) => c.set(/cni-n[1-5]\./, UNREADY),
      90,
      "shop/cni-n1.1",
    ],
    ["the only node of a cluster", { size: 1 }, (c) => c.set(/web/, UNREADY), 90, "n1: 4 pods stopped"],
  ])("%s", ([, shape, harm, at, reason]) => {
    const c = cluster(shape);
    c.slice();
    harm(c);
    // Until it fails it waits, so that no further slice goes out.
    for (let seconds = 0; seconds < at; seconds += 10) expect(c.until(seconds).outcome).toBe("wait");
    expect(c.until(at)).toMatchObject({ outcome: "fail", at, reason: expect.stringMatching(literally(reason)) });
  });

  const literally = (text: string | RegExp) =>
    typeof text === "string" ? new RegExp(text.replace(/[.()/]/g, "\\$&")) : text;

  test("pods that flap, though no spell lasts", () => {
    const c = cluster();
    c.slice();
    for (const [index, state] of (["unready", "ready", "unready", "ready", "unready"] as const).entries()) {
      c.set(/web-n1/, { state });
      c.state.seconds = 20 * index;
      expect(c.until(20 * index).outcome === "fail").toBe(index === 4);
    }
  });

  test("it names the lost pods, and those that nothing will replace", () => {
    const c = cluster({ work: ["web", "bare"] });
    c.slice();
    c.set(/(web|bare)-n1/, OUT_OF_PODS);
    const { reason, lost } = c.until(0);
    expect(reason).toMatch(/does not bring back the 2 pods lost: .*\. No controller will replace shop\/bare-n1\.2\.$/);
    expect(lost).toEqual([
      { pod: "shop/bare-n1.2", node: "n1", reason: "OutOfpods", hasController: false },
      { pod: "shop/web-n1.1", node: "n1", reason: "OutOfpods", hasController: true },
    ]);
  });

  test("a later slice does not make an earlier one's harm part of the before", () => {
    const c = cluster({ size: 10 });
    c.slice();
    c.set(/web-n1\./, OUT_OF_PODS);
    c.slice(2);
    expect(c.until(0).outcome).toBe("fail");
  });

  test.for([
    [1000, "fail"],
    [-1000, "pass"],
  ])("with no baseline, trouble from %i ms after the start: %s", ([afterMs, outcome]) => {
    for (const trouble of [OUT_OF_PODS, UNREADY]) {
      const c = cluster();
      c.set(/web-n1/, { ...trouble, sinceMs: STARTED_MS + afterMs }, 3);
      c.sliceByHand();
      expect(c.until(120).outcome).toBe(outcome);
    }
  });
});

describe("the candidate is not blamed", () => {
  const nothing = () => undefined;
  test.for<[string, object, (c: Cluster) => unknown, (c: Cluster) => unknown]>([
    ["pods that were crashing", {}, (c) => c.set(/web-n1/, crashing(c), 3), (c) => c.set(/web-n1/, crashing(c, 9), 3)],
    [
      "pods that were between two crashes",
      {},
      (c) => c.set(/web-n1/, { ...crashing(c), state: "ready" }, 3),
      (c) => c.set(/web-n1/, crashing(c, 9), 3),
    ],
    ["pods that were evicted earlier", {}, (c) => c.set(/web-n1/, EVICTED, 3), nothing],
    [
      "a node that was under pressure, and evicts",
      {},
      (c) => (c.node("n1").problems.DiskPressure = 0),
      (c) => c.set(/web-n1/, EVICTED, 2),
    ],
    [
      "Jobs that fail or restart",
      { work: ["web", "job", "job", "job"] },
      nothing,
      (c) => [c.set(/job-n1/, crashing(c)), c.add("n1", ["job-a"], { state: "failed" })],
    ],
    [
      "a Deployment's own bad release",
      {},
      nothing,
      (c) => c.add("n1", ["web2-a", "web2-b", "web2-c", "web2-d"], crashing(c)),
    ],
    [
      "a Deployment's rollout",
      {},
      nothing,
      (c) => [c.set(/web-n1/, { state: "terminating" }), c.add("n1", ["web2-a", "web2-b"])],
    ],
    ["a scale-down", {}, nothing, (c) => c.remove(/web-n1\.[123]/)],
    [
      "one workload's outage on both sides",
      { work: ["web", "web", "web", "api"] },
      nothing,
      (c) => c.set(/web/, UNREADY),
    ],
    [
      "a zone's outage",
      { size: 30, canaries: 3, work: MIXED },
      nothing,
      (c) => c.set(/-n(1|4|7|1[0369]|2[258])\./, UNREADY),
    ],
    ["one pod's own trouble", {}, nothing, (c) => c.set(/web-n1/, crashing(c), 1)],
    ["one sick node among many", { size: 60, canaries: 15, work: MIXED }, nothing, (c) => c.set(/-n3\./, UNREADY)],
    ["evictions on both sides", { size: 100, canaries: 50 }, nothing, (c) => c.set(/web-n(1|2|3|61|62)\.1/, EVICTED)],
    ["a pod that the scheduler sent too many", {}, nothing, (c) => c.add("n1", ["web-a"], OUT_OF_PODS)],
    ["a planned shrink that leaves room", {}, nothing, (c) => (c.node("n1").allocatable.pods = 5)],
    [
      "a harmed node that the strategy tolerates",
      { strategy: { maxFailures: 1 } },
      nothing,
      (c) => c.set(/web-n1/, OUT_OF_PODS, 2),
    ],
  ])("%s", ([, shape, before, after]) => {
    const c = cluster(shape);
    before(c);
    c.slice();
    after(c);
    expect(c.until(400).outcome).toBe("pass");
  });

  test("a harmless restart, which makes pods unready and a device vanish for a minute", () => {
    const c = cluster();
    c.slice();
    c.set(/-n1/, UNREADY);
    c.node("n1").allocatable["example.com/gpu"] = 0;
    expect(c.until(60).outcome).toBe("wait");
    c.set(/-n1/, { state: "ready" });
    c.node("n1").allocatable["example.com/gpu"] = 1;
    expect(c.until(70)).toMatchObject({
      outcome: "pass",
      reason: "No harm to 5 pods on 1 node. 0 pods started on the candidate.",
    });
  });

  test.for<[string, (c: Cluster) => unknown, RegExp]>([
    ["every pod", (c) => c.set(/web/, UNREADY), /No pod on the new side is well/],
    ["every node", (c) => c.nodes.forEach(({ status }) => (status.problems.DiskPressure = 0)), /looks like an outage/],
  ])("an outage of %s holds the stage, since it would hide harm", ([, outage, reason]) => {
    const c = cluster();
    c.slice();
    outage(c);
    expect(c.until(400)).toMatchObject({ outcome: "wait", reason: expect.stringMatching(reason) });
  });

  test("an outage of the zone that most of a stage is in, and little of the old side, is not blamed", () => {
    const c = cluster({ size: 30, work: MIXED });
    for (const node of c.nodes) node.zone = /^n([1-6]|30)$/.test(node.name) ? "a" : "b";
    c.slice(8);
    c.set(/-n([1-6]|30)\./, UNREADY);
    expect(c.until(400).outcome).not.toBe("fail");
    c.set(/-n[78]\./, UNREADY);
    expect(c.until(800)).toMatchObject({ outcome: "fail", reason: expect.stringMatching(/^n7: /) });
  });

  test("pods that turn unready late, in a zone that the old side lacks, only hold the stage", () => {
    const c = cluster();
    c.nodes[0].zone = "a";
    c.slice();
    c.until(120);
    c.set(/web-n1/, UNREADY);
    expect(c.until(600).outcome).toBe("wait");
  });

  test("in the last stage, with no old side, unready pods hold it and lost pods fail it", () => {
    const c = cluster();
    c.slice();
    c.slice(3);
    c.set(/web-n[23]/, UNREADY);
    expect(c.until(400).outcome).toBe("wait");
    c.set(/web-n[23]/, EVICTED);
    expect(c.until(400).outcome).toBe("fail");
  });
});

describe("silence is not health", () => {
  test("a node is watched for 30 s after it has the candidate, and again by a driver that takes over", () => {
    const c = cluster();
    c.slice();
    c.nodes[0].progress = "pending";
    expect(c.until(100).reason).toBe("Waiting for n1 to run the candidate.");
    c.nodes[0].progress = "updated";
    expect([c.until(120).reason, c.until(130).outcome]).toEqual(["Watching the pods on n1.", "pass"]);
    c.state.memory = NO_MEMORY;
    c.set(/web-n1/, UNREADY);
    expect([c.until(210).outcome, c.until(220).outcome]).toEqual(["wait", "fail"]);
  });

  test("a drained node, with only DaemonSets' pods, proves nothing", () => {
    const c = cluster();
    c.slice();
    c.remove(/web-n1/);
    expect(c.until(30)).toMatchObject({ outcome: "abstain", reason: expect.stringMatching(/no pods but DaemonSets'/) });
  });

  test("without the right to read pods it says so, and still judges Nodes", () => {
    const c = cluster();
    c.state.mayReadPods = false;
    c.slice();
    expect(c.until(30)).toMatchObject({ outcome: "abstain", reason: expect.stringMatching(/pods not checked/) });
    c.node("n1").problems.MemoryPressure = 0;
    expect(c.until(30).outcome).toBe("fail");
  });
});

test("the sample stays bounded, keeps the canaries, and has the latest slice and its one odd node", () => {
  const c = cluster({ size: 500, work: [] });
  c.node("n444").allocatable["example.com/fpga"] = 1;
  for (const to of [5, 50, 100, 400, 450]) c.slice(to);
  const sample = c.state.baseline.sample.map(({ node }) => Number(node.slice(1)));
  expect(sample.filter((node) => node > 450)).toHaveLength(SAMPLE_SIZE);
  expect(sample.filter((node) => node <= 450)).toHaveLength(SAMPLE_SIZE);
  expect(sample).toEqual(expect.arrayContaining([1, 5, 401, 444]));
});

test.for([
  [{ a: "maxPods: 110" }, { a: "maxPods: 50" }, ["pods"]],
  [{ a: "--max-pods=250" }, {}, ["pods"]],
  [{ a: "maxPods: 110" }, { a: "maxPods: 110", b: "kubeReserved: {}" }, ["cpu", "memory", "ephemeral-storage"]],
  [{}, { a: "serializeImagePulls: false" }, []],
])("from %j to %j may shrink %j", ([old, candidate, resources]) => {
  const files = (texts) => new Map(Object.entries(texts).map(([name, text]) => [name, Buffer.from(text)]));
  expect([...plannedResources(files(old), files(candidate))]).toEqual(resources);
});
