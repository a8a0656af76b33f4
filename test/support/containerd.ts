import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startProcess, tempDir } from "./processes.js";
import { tool } from "./tools.js";

/** A runtime that satisfies a kubelet but runs no pod: its sandbox image is at a loopback port where nothing listens. */
export async function startContainerd() {
  const dir = tempDir("containerd");
  const socket = join(dir, "containerd.sock");
  mkdirSync(join(dir, "cni"));
  const network = { cniVersion: "0.3.1", name: "test", plugins: [{ type: "loopback" }] };
  writeFileSync(join(dir, "cni", "10-test.conflist"), JSON.stringify(network));
  writeFileSync(
    join(dir, "config.toml"),
    `version = 2
root = "${dir}/root"
state = "${dir}/state"
grpc.address = "${socket}"
[plugins."io.containerd.internal.v1.opt"]
path = "${dir}/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "127.0.0.1:1/pause:none"
containerd.snapshotter = "native"
cni.conf_dir = "${dir}/cni"
`,
  );
  const child = startProcess(tool("containerd"), [`--config=${dir}/config.toml`]);
  await child.until(() => existsSync(socket), "containerd's socket");
  return { endpoint: `unix://${socket}`, stop: () => child.stop("SIGKILL") };
}
