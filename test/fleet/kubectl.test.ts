import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { hasCode } from "../../engine/base/errors.js";
import { parseFleetFile } from "../../engine/fleet/file/parse.js";
import { isNamespaceName, isRecordName } from "../../engine/fleet/group.js";
import { CONTROL_PLANE_LABEL, GROUP_KEY, ZONE_LABEL } from "../../engine/fleet/node.js";
import { parseSelector } from "../../engine/fleet/selector.js";
import { startCluster, type Cluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";

const NODES = [
  { name: "007", labels: { a: "1", in: "in" }, ready: true },
  {
    name: "cp-1.example.internal",
    labels: { [CONTROL_PLANE_LABEL]: "true", [ZONE_LABEL]: "eu-1a", a: "" },
    ready: true,
  },
  {
    name: "gpu-1",
    labels: { [ZONE_LABEL]: "eu-1b", a: "b", b: "10" },
    ready: false,
    annotations: { [GROUP_KEY]: "gpu" },
  },
  { name: "plain", labels: {}, ready: true },
] as { name: string; labels: Record<string, string>; ready: boolean }[];

describeWith(["etcd", "kube-apiserver", "kubectl"], "agreement with kubectl and the API server", () => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster();
    await cluster.createNodes(NODES, { images: 2 });
    await cluster.request("PATCH", "/api/v1/nodes/plain", { spec: { unschedulable: true } });
    const nodeInfo = { osImage: "Debian GNU/Linux 12 (bookworm)", kubeletVersion: "v1.34.3" };
    await cluster.request("PATCH", "/api/v1/nodes/gpu-1/status", { status: { nodeInfo } });
  });
  afterAll(() => cluster?.stop());

  const zones = NODES.map(({ labels }) => labels[ZONE_LABEL]);
  test.each([
    ["", "ready roles"],
    ["-o wide", "ready roles"],
    ["--show-labels", "ready labels"],
    [`-o wide -L ${ZONE_LABEL},b --show-labels`, "ready labels"],
    [`-L b,${ZONE_LABEL}`, "ready zones"],
    ["--no-headers", "ready roles"],
    ["--no-headers -o wide --show-labels", "ready labels"],
    ["--show-kind", "ready roles"],
    ["-o name", ""],
    ["-o custom-columns=NAME:.metadata.name,B:.metadata.labels.b", ""],
    ["-o json", "ready labels follows"],
    ["-o yaml --show-managed-fields", "ready labels follows"],
  ])("kubectl get nodes %s", async (flags, shown) => {
    const { stdout } = await cluster.kubectl(["get", "nodes", ...flags.split(" ").filter(Boolean)]);
    const { nodes } = parseFleetFile(Buffer.from(stdout), "kubectl");
    expect(nodes.map(({ name }) => name)).toEqual(NODES.map(({ name }) => name));
    const expected = {
      ready: [nodes.map(({ ready }) => ready), NODES.map(({ ready }) => ready)],
      roles: [nodes.map(({ labels }) => Object.keys(labels)), [[], [CONTROL_PLANE_LABEL], [], []]],
      labels: [nodes.map(({ labels }) => labels), NODES.map(({ labels }) => labels)],
      zones: [nodes.map(({ labels }) => labels[ZONE_LABEL]), zones],
      follows: [nodes[2]!.follows, "gpu"],
    };
    for (const [what, [ours, theirs]] of Object.entries(expected))
      if (shown.includes(what)) expect(ours).toEqual(theirs);
  });

  test("a selector picks the same nodes, or both refuse it", async () => {
    const key = fc.constantFrom("a", "b", "in", "constructor", ZONE_LABEL, "A/b", "-a");
    const value = fc.constantFrom("", "1", "5", "b", "in", "eu-1a", "-1", "x".repeat(64));
    const gap = fc.constantFrom("", " ");
    const set = fc.array(value, { maxLength: 3 }).map((values) => `(${values.join(",")})`);
    const join = (parts: string[]) => parts.join("");
    const requirement = fc.oneof(
      fc.tuple(fc.constantFrom("", "!"), gap, key),
      fc.tuple(key, gap, fc.constantFrom("=", "==", "!=", "<", ">"), gap, value),
      fc.tuple(key, fc.constantFrom(" in", " notin"), gap, set),
    );
    const wellFormed = fc.array(requirement.map(join), { maxLength: 2 }).map((parts) => parts.join(", "));
    const soup = fc
      .array(fc.constantFrom("a", "b", "1", " ", ",", "=", "!", "(", ")", " in ", ">"), { maxLength: 7 })
      .map(join);
    await fc.assert(
      fc.asyncProperty(fc.oneof(wellFormed, soup), async (text) => {
        const { status, body } = await cluster.request(
          "GET",
          `/api/v1/nodes?resourceVersion=0&labelSelector=${encodeURIComponent(text)}`,
        );
        let ours: string[] | "refused" = "refused";
        try {
          const matches = parseSelector(text);
          ours = NODES.filter(({ labels }) => matches(labels)).map(({ name }) => name);
        } catch (error) {
          if (!hasCode(error, "bad-selector")) throw error;
        }
        expect(ours).toEqual(
          status === 200 ? body.items.map((node: { metadata: { name: string } }) => node.metadata.name) : "refused",
        );
      }),
      { numRuns: 1_000 },
    );
  });

  test.each(["a", "a.b", "a..b", "a-", "A", "a_b", "0", "x".repeat(64), "x".repeat(254)])(
    "the name %s",
    async (name) => {
      const accepts = async (path: string) =>
        (await cluster.request("POST", `/api/v1/${path}?dryRun=All`, { metadata: { name } })).status === 201;
      expect([isRecordName(name), isNamespaceName(name)]).toEqual([
        await accepts("namespaces/default/configmaps"),
        await accepts("namespaces"),
      ]);
    },
  );
});
