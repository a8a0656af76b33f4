// What an agent says that its kubelet runs, against what the kubelet says.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { inventoryTaker } from "../../engine/app/take-inventory.js";
import { withPresentValues } from "../../engine/operations/present-values.js";
import { changesOnNode } from "../../engine/presets/changes.js";
import { DEFAULTS } from "../../engine/presets/kubelet/inventory.js";
import { mergeLayers, textOf } from "../../engine/presets/layers.js";
import { PRESETS } from "../../engine/presets/registry.js";
import { decodeInventory } from "../../engine/record/inventory.js";
import { dropIns } from "../presets/drop-ins.js";
import { startCluster } from "../support/cluster.js";
import { describeWithKubelet } from "../support/describe-with-kubelet.js";
import { startKubelet } from "../support/kubelet.js";

describeWithKubelet(import.meta.url, "the inventory of a real kubelet", () => {
  test("has its main file, drop-ins, flags and defaults as /configz does", { timeout: 180_000 }, async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const flags = ["--pod-max-pids=900", "--system-reserved=cpu=10m", "--cluster-dns=127.0.0.53", "--node-labels=a=b"];
    const kubelet = await startKubelet(cluster, { name: "worker", flags, config: { registryBurst: 0 } });
    onTestFinished(() => kubelet.stop());
    const configz = async () => (await kubelet.configz()).body.kubeletconfig;
    expect(await configz()).toMatchObject({ ...DEFAULTS, podPidsLimit: 900 });

    const own = dropIns(
      "maxPods: 200\npodPidsLimit: 5\nsystemReserved: {memory: 1Mi}",
      "evictionHard: {memory.available: 50Mi}",
    );
    for (const [name, bytes] of own) writeFileSync(join(kubelet.dropInDir, name), bytes);
    await kubelet.restart();
    await kubelet.untilHealthy();
    const listed = { name: "", directory: kubelet.dropInDir, preset: PRESETS.kubelet, presetName: "kubelet" };
    const [root] = decodeInventory(await (await inventoryTaker("worker", [listed]))([]));
    const effective = mergeLayers(root.layers);

    const running = await configz();
    const told = [...effective].map(([field, { value }]) => [field, textOf(value)]);
    const real = [...effective].map(([field, { path, value }]) => {
      // /configz leaves out a field that is false or empty.
      const omitted = value === false || value === "" ? value : undefined;
      return [field, textOf(path.reduce((parent, name) => parent?.[name], running) ?? omitted)];
    });
    expect(Object.fromEntries(told)).toEqual(Object.fromEntries(real));
    expect(Object.fromEntries(told)).toMatchObject({
      maxPods: "200",
      podPidsLimit: "900",
      "evictionHard.nodefs.available": "10%",
    });

    const sides = [new Map(), dropIns("maxPods: 77\npodPidsLimit: 100\nsystemReserved: {memory: 2Mi}")] as const;
    const changes = withPresentValues(changesOnNode(...sides), sides, [{ ...root, nodes: ["worker"], effective }]);
    expect(changes.map(({ field, overridden }) => [field, overridden.map(({ by }) => by)])).toEqual([
      ["maxPods", []],
      ["podPidsLimit", ["--pod-max-pids"]],
      ["systemReserved.memory", ["--system-reserved"]],
    ]);
  });
});
