// A node's disk: Debian, the files under node/, a kubelet, and the images that its pods run.
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { writeOciArchive } from "../../scripts/oci-archive.js";
import { startProcess, tempDir } from "../support/processes.js";
import { ROOT } from "../support/rollout.js";
import { tool } from "../support/tools.js";
import { DEBIAN_ROOT, EXECUTABLE, IMAGE, otherContainerd } from "./supplies.js";

export const BUSYBOX_IMAGE = "localhost/busybox:1";
const UNITS = ["node-network", "cluster-dns", "kubelet", "shell.socket"];
/** They would only take time from an emulated CPU. */
const UNWANTED_UNITS = [
  "getty.target",
  "timers.target",
  "systemd-logind",
  "e2scrub_reap",
  "systemd-udevd",
  "systemd-udev-trigger",
  "systemd-udevd-control.socket",
  "systemd-udevd-kernel.socket",
];

const run = (program: string, ...args: string[]) => execFileSync(tool(program), args, { stdio: "pipe" });

export function busyboxImage(): string {
  const root = tempDir("busybox");
  mkdirSync(join(root, "bin"));
  copyFileSync(join(DEBIAN_ROOT, "bin/busybox"), join(root, "bin/busybox"));
  for (const name of ["sh", "sleep", "httpd", "nslookup", "unshare"]) symlinkSync("busybox", join(root, "bin", name));
  const output = join(tempDir("image"), "busybox.tar");
  // With no command it does nothing for ever, so it also serves as the pods' sandbox.
  writeOciArchive({
    roots: { amd64: root },
    name: BUSYBOX_IMAGE,
    config: { Cmd: ["/bin/sleep", "2147483647"] },
    output,
  });
  return output;
}

/** Importing under emulation is slow, so this host's containerd fills the node's store. */
async function importImages(tree: string, archives: readonly string[]): Promise<void> {
  const scratch = tempDir("containerd");
  const [config, socket] = [join(scratch, "config.toml"), join(scratch, "socket")];
  writeFileSync(
    config,
    'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n',
  );
  const directories = [`--root=${join(tree, "var/lib/containerd")}`, `--state=${join(scratch, "state")}`];
  const containerd = startProcess(tool("containerd"), [`--config=${config}`, `--address=${socket}`, ...directories]);
  try {
    await containerd.until(() => containerd.output().includes("successfully booted"), "containerd");
    for (const archive of archives)
      run("ctr", `--address=${socket}`, "--namespace=k8s.io", "images", "import", archive);
  } finally {
    await containerd.stop();
  }
}

/** The files that all nodes have, in a new directory. */
export async function buildNodeTree(): Promise<string> {
  const tree = tempDir("tree");
  run("cp", "--archive", `${DEBIAN_ROOT}/.`, tree);
  run("cp", "--recursive", `${ROOT}/test/machines/node/.`, tree);
  run("chmod", "755", tree);
  for (const name of ["kubelet", "kube-scheduler"]) copyFileSync(tool(name), join(tree, "usr/local/bin", name));
  const containerd = otherContainerd();
  if (containerd) run("cp", "--recursive", `${containerd}/.`, join(tree, "usr/bin"));
  mkdirSync(join(tree, "etc/kubernetes/kubelet.conf.d"));
  run("chroot", tree, "systemctl", "enable", ...UNITS);
  run("chroot", tree, "systemctl", "mask", ...UNWANTED_UNITS);
  await importImages(tree, [busyboxImage(), IMAGE]);

  // The parts of a checkout that docs/install.md installs from.
  mkdirSync(join(tree, "root/hashroll/build"), { recursive: true });
  copyFileSync(EXECUTABLE, join(tree, "root/hashroll/build/rollout"));
  run("cp", "--recursive", join(ROOT, "deploy"), join(tree, "root/hashroll"));
  return tree;
}

/** Makes a disk of the tree and of one node's own files, which are given by path. Returns the disk's path. */
export function buildDisk(tree: string, files: Record<string, string>): string {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(tree, path)), { recursive: true });
    rmSync(join(tree, path), { force: true });
    writeFileSync(join(tree, path), content);
  }
  const disk = join(tempDir("disk"), "disk.ext4");
  run("mke2fs", "-q", "-t", "ext4", "-d", tree, disk, "4G");
  return disk;
}
