// What a node tells of its roots, and what is made of that.
import { randomBytes } from "node:crypto";
import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { inventoryTaker } from "../../engine/app/take-inventory.js";
import { LIMITS } from "../../engine/base/limits.js";
import * as engine from "../../engine/index.js";
import { PRESETS } from "../../engine/presets/registry.js";
import { onNode } from "../core/node.js";
import { tempDir } from "../support/processes.js";

const dropIn = (fields) => `apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n${fields}\n`;

/** `roots` has each root's files by its preset, or by "plain" for none. The first is the target. */
async function take(node, roots, managed = []) {
  const listed = Object.entries(roots).map(([name, files], index) => {
    const directory = tempDir();
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(directory, path)), { recursive: true });
      writeFileSync(join(directory, path), text);
      chmodSync(join(directory, path), path.startsWith("private") ? 0o600 : 0o644);
    }
    return { name: index === 0 ? "" : name, directory, preset: PRESETS[name], presetName: PRESETS[name] && name };
  });
  return (await inventoryTaker(node, listed))(managed);
}

/** Gives `story` a target whose nodes have reported these inventories. */
const reported = (inventories, story) =>
  onNode(async ({ store, target }) => {
    for (const [node, inventory] of Object.entries(inventories))
      await store.putReport(target.ref, { format: 1, node, state: "ready", version: "0", everyMs: 1000, inventory });
    await story(target);
  });

test("no credential leaves a node", async () => {
  const registry = 'plugins."io.containerd.grpc.v1.cri".registry';
  const text = await take("n1", {
    kubelet: {
      "a.conf": dropIn("staticPodURL: https://x/?sig=hunter2\nstaticPodURLHeader: {A: [hunter2]}\nnew: hunter2"),
    },
    containerd: {
      "config.toml": `[${registry}.configs.x.auth]\nusername = "hunter2"\nauth = "hunter2"\n[${registry}.headers]\nA = ["hunter2"]
[${registry}.mirrors.x]\nendpoint = ["https://hunter2@x"]\n[stream_processors.x]\nenv = ["A=hunter2"]\nargs = ["hunter2"]`,
    },
    sysctl: { "a.conf": "net.ipv4.tcp_fastopen_key = hunter2\nnet.ipv6.conf.all.stable_secret = hunter2" },
    plain: { private: "hunter2", "app.ini": "password = hunter2", "tls.key": "hunter2" },
  });
  const json = inflateRawSync(Buffer.from(text, "base64")).toString();
  expect(json).not.toMatch(/hunter2|file [\da-f]{6}/);
  expect(json.match(/<masked>/g)).toHaveLength(14);
});

test("nodes that differ only in their own names and addresses say the very same", async () => {
  const of = (node, last) =>
    take(node, {
      kubelet: { "a.conf": dropIn(`providerID: i-${last}\naddress: 10.0.0.${last}\ntlsCertFile: /pki/${node}.crt`) },
    });
  expect(await of("ip-1", 1)).toBe(await of("ip-2", 2));
});

test("with no preset, nodes are grouped by their files, and those that are managed are not named", async () => {
  const files = { "app.conf": "a", "sub/extra": "b" };
  const [same, other] = await Promise.all(
    [files, { ...files, "app.conf": "c" }].map((plain) => take("n", { plain }, ["app.conf"])),
  );
  await reported({ a: same, b: other, c: same }, async (target) => {
    const [root] = (await engine.inventory(target)).roots;
    expect(root).toMatchObject({
      root: "target",
      groups: [{ nodes: ["b"], settings: [{ field: "app.conf" }] }, { nodes: ["a", "c"] }],
      common: [{ field: "sub/extra" }],
      unmanaged: [{ path: "sub/extra", nodes: ["a", "b", "c"] }],
    });
    expect(await engine.folderLike(target)).toMatchObject({
      node: "a",
      files: new Map(),
      leftOut: [{ root: "target" }],
    });
  });
});

test("several roots are written as one folder with a layout", async () => {
  const cri = '[plugins."io.containerd.grpc.v1.cri"]';
  const text = await take("n1", {
    kubelet: { "a.conf": dropIn("evictionHard: {memory.available: 5%}"), "b.conf": dropIn("maxPods: 50") },
    containerd: {
      "config.toml": `version = 2\nimports = ["conf.d/*.toml"]\n${cri}\nmax_concurrent_downloads = 3`,
      "conf.d/more.toml": `${cri}\nmax_concurrent_downloads = 9`,
      "unused.toml": `${cri}\nmax_concurrent_downloads = 1`,
    },
    sysctl: { "zz.conf": "vm.swappiness = 7" },
  });
  await reported({ n1: text }, async (target) => {
    const { files } = await engine.folderLike(target, "n1");
    const textOf = (name) => String(files.get(name));
    expect(textOf("50-kubelet.conf")).toBe(dropIn("maxPods: 50\nevictionHard:\n  memory.available: 5%"));
    expect(parse(textOf("containerd/config.toml")).plugins).toEqual({
      "io.containerd.grpc.v1.cri": { max_concurrent_downloads: 9 },
    });
    expect(textOf("sysctl/99-zz-kernel.conf")).toContain("vm.swappiness = 7\n");
    expect(textOf("hashroll.layout.yaml")).toBe('roots: ["containerd","sysctl"]\n');
  });
});

test("containerd's config is not written without its credentials", async () => {
  const text = await take("n1", { containerd: { "config.toml": 'version = 2\n[a.auth]\npassword = "x"' } });
  await reported({ n1: text }, async (target) => {
    const { files, leftOut } = await engine.folderLike(target);
    expect([files.size, leftOut]).toMatchObject([0, [{ root: "containerd", fields: ["a.auth.password"] }]]);
  });
});

test("a root that is too large is cut short, and an inventory that cannot be read counts as none", async () => {
  const names = Array.from({ length: 300 }, () => [randomBytes(60).toString("hex"), "x"]);
  const large = await take("n1", { kubelet: { "a.conf": dropIn("maxPods: 9") }, plain: Object.fromEntries(names) });
  expect(large.length).toBeLessThanOrEqual(LIMITS.reportInventoryBytes);
  const packed = (json) => deflateRawSync(json).toString("base64");
  const deep = `[{"name":"","unmanaged":[],"layers":[{"source":"a","kind":"file","settings":[[["a"],${"[".repeat(99_999)}${"]".repeat(99_999)}]]}]}]`;
  await reported(
    { large, cut: large.slice(0, 50), other: packed("{}"), deep: packed(deep), old: undefined },
    async (target) => {
      const { roots, unknown, warnings } = await engine.inventory(target);
      expect(roots[0].common).toContainEqual({ field: "maxPods", value: "9", sources: ["a.conf"] });
      expect(unknown).toEqual(["cut", "deep", "old", "other"]);
      expect(warnings[0]).toMatch(/On 1 node \(large\), plain holds more than a report can carry/);
    },
  );
});

test("it adds no report to a rollout or to an idle node, and few if its files keep changing", async () => {
  async function reportsWith(inventoryOf) {
    const counts = [];
    await onNode(async (node) => {
      let sent = 0;
      const takeInventory = inventoryOf && (async () => inventoryOf(node));
      await node.init({ a: "v1" });
      await node.start({ takeInventory, send: async () => void sent++, idleReportEveryMs: 600_000 });
      await node.promote({ a: "v2" });
      counts.push(sent);
      await node.sleep(6000);
      counts.push(sent - counts[0]);
    });
    return counts;
  }
  const without = await reportsWith(undefined);
  expect(await reportsWith((node) => JSON.stringify(node.files()))).toEqual(without);
  // One more in each idle interval, and at first two: the edit, and the look that follows it.
  expect((await reportsWith((node) => String(node.time.nowMs)))[1]).toBeLessThanOrEqual(2 * without[1] + 2);
});

test("a look that caught an edit half done is corrected at the next one", () =>
  onNode(async (node) => {
    const looks = ["before"];
    const said = [];
    const takeInventory = async () => (looks.length > 1 ? looks.shift() : looks[0]);
    await node.init({ a: "v1" });
    const send = async (_ref, { inventory }) => void said.push(inventory);
    await node.start({ takeInventory, send, reportEveryMs: 30_000, idleReportEveryMs: 600_000 });
    await node.sleep(100);
    looks.splice(0, 1, "half done", "after");
    await node.sleep(100);
    expect([...new Set(said)]).toEqual(["before", "half done", "after"]);
  }));
