// The containerd preset as a root of an agent, on real containerds.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { describeWithKubelet } from "../support/describe-with-kubelet.js";
import { tempDir } from "../support/processes.js";
import { tool } from "../support/tools.js";
import { LAYOUT, nodeWith } from "./nodes.js";

const CRI = '[plugins."io.containerd.grpc.v1.cri"';

async function containerdNode() {
  const [home, target] = [tempDir("containerd"), tempDir()];
  const config = (cri = "", more = "") => `version = 2
root = "${home}/root"
state = "${home}/state"
grpc.address = "${home}/containerd.sock"
imports = ["${target}/conf.d/*.toml"]
[plugins."io.containerd.internal.v1.opt"]
path = "${home}/opt"
${CRI}]
containerd.snapshotter = "native"
${cri}
${more}`;
  writeFileSync(join(target, "config.toml"), config());
  const stop = `if [ -e ${home}/pid ]; then kill -9 $(cat ${home}/pid); fi`;
  const begin = `setsid ${tool("containerd")} --config ${target}/config.toml >${home}/log 2>&1 & echo $! >${home}/pid`;
  const reload = `${stop}; echo >>${home}/restarts; ${begin}`;
  execFileSync("sh", ["-c", reload]);
  onTestFinished(() => void execFileSync("sh", ["-c", stop]));
  const node = await nodeWith({ containerd: { preset: "containerd", target, reload } });
  const side = (files) => ({
    [LAYOUT]: "roots: [containerd]",
    ...Object.fromEntries(Object.entries(files).map(([path, text]) => [`containerd/${path}`, text])),
  });
  const restarts = () => readFileSync(`${home}/restarts`).length - 1;
  const onDisk = () => readFileSync(join(target, "config.toml"), "utf8");
  return { ...node, target, config, side, restarts, onDisk };
}

describeWithKubelet(import.meta.url, "roots on real parts", () => {
  test("containerd restarts for its config and not for a registry, and only if it reads what was written", async () => {
    const node = await containerdNode();
    const hosts = { "certs.d/registry.example:5000/hosts.toml": '[host."https://mirror.example"]' };
    expect(await node.offer(node.side(hosts))).toMatchObject({
      state: "failed",
      message: expect.stringMatching(/does not read .*certs.d/),
    });
    expect([node.restarts(), existsSync(join(node.target, "certs.d"))]).toEqual([0, false]);

    const reading = {
      "config.toml": node.config(`registry.config_path = "${node.target}/certs.d"\nstream_idle_timeout = "1h"`),
    };
    expect(await node.offer(node.side(reading))).toMatchObject({ state: "ready", side: "new", reason: undefined });
    await node.record.promote();
    expect(await node.offer(node.side({ ...reading, ...hosts }))).toMatchObject({ state: "ready", side: "new" });
    expect(node.restarts()).toBe(1);
  });

  test("what containerd would reject, ignore or be taken over by is refused with no restart", async () => {
    const node = await containerdNode();
    for (const [setting, message] of [
      ["max_concurrent_downloads = ", /Line \d+/],
      ['max_concurrent_downloads = "many"', /containerd rejects config.toml: .*many/],
      ["max_concurrent_download = 5", /max_concurrent_download, which containerd does not load/],
      ['containerd.runtimes.runc.options.BinaryName = "/tmp/x"', /can hand over the node/],
    ]) {
      const result = await node.offer(node.side({ "config.toml": node.config(setting) }));
      expect(result).toMatchObject({ reason: "validate-failed", message: expect.stringMatching(message) });
    }
    expect([node.restarts(), node.onDisk()]).toEqual([0, node.config()]);
  });

  test("a containerd that is up with no CRI has failed, and gets its own config back", async () => {
    const node = await containerdNode();
    const result = await node.offer(
      node.side({ "config.toml": node.config('containerd.default_runtime_name = "missing"') }),
    );
    expect(result).toMatchObject({
      state: "failed",
      message: expect.stringMatching(/^containerd: It does not serve the kubelet/),
    });
    expect([node.restarts(), node.onDisk()]).toEqual([2, node.config()]);
    expect(await node.rollback()).toMatchObject({ state: "ready" });
  });

  test("a drop-in that containerd does not import is found out", async () => {
    const node = await containerdNode();
    mkdirSync(join(node.target, "conf.d"));
    const dropIn = "version = 2\n[debug]\nlevel = 'warn'";
    expect(await node.offer(node.side({ "config.d/50.toml": dropIn }))).toMatchObject({ reason: "verify-failed" });
    expect(await node.offer(node.side({ "conf.d/50.toml": dropIn }))).toMatchObject({ state: "ready", side: "new" });
  });
});
