// What a run needs from outside. It is all fetched here, before the run is cut off from the network.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { containerdFolder } from "../support/containerds.js";
import { whyNoNamespaces } from "../support/namespaces.js";
import { ROOT } from "../support/rollout.js";
import { CACHE, findTool, howToGet, tool } from "../support/tools.js";

const BUILD_ROOT = join(ROOT, "test/machines/build-root.sh");
const recipe = createHash("sha256").update(readFileSync(BUILD_ROOT)).digest("hex").slice(0, 12);

/** Debian as it comes, which is the slow part of a node's disk. Changing its recipe builds another. */
export const DEBIAN_ROOT = join(CACHE, `node-root-${recipe}`);
export const EXECUTABLE = join(ROOT, "build/rollout-linux-amd64");
export const IMAGE = join(ROOT, "build/image.tar");

const KUBERNETES_PROGRAMS = [
  "etcd",
  "kube-apiserver",
  "kube-controller-manager",
  "kube-scheduler",
  "kubelet",
  "kubectl",
];
const DEBIAN_PACKAGE_OF = {
  "qemu-system-x86_64": "qemu-system-x86",
  mmdebstrap: "mmdebstrap",
  mke2fs: "e2fsprogs",
  containerd: "containerd",
  ip: "iproute2",
  "docker-registry": "docker-registry",
  skopeo: "skopeo",
};

/** What this machine lacks, and how to get it. Undefined if a run can go ahead. */
export function whatIsMissing(): string | undefined {
  if (process.platform !== "linux" || process.arch !== "x64") return "The machines need Linux on x86-64.";
  const packages = Object.entries(DEBIAN_PACKAGE_OF).flatMap(([program, name]) => (findTool(program) ? [] : name));
  if (packages.length > 0) return `Some programs are missing. On Debian: apt-get install ${packages.join(" ")}`;
  const program = KUBERNETES_PROGRAMS.find((name) => !findTool(name));
  return program ? howToGet(program) : (wrongVersion() ?? whyNoNamespaces());
}

/** The programs that replace those of the nodes' own containerd, if another version was asked for. */
export const otherContainerd = () => process.env.TEST_CONTAINERD && containerdFolder(process.env.TEST_CONTAINERD);

function wrongVersion(): string | undefined {
  try {
    otherContainerd();
  } catch (error) {
    return (error as Error).message;
  }
  const wanted = process.env.TEST_KUBERNETES;
  const found = execFileSync(tool("kubelet"), ["--version"], { encoding: "utf8" }).trim();
  if (!wanted || `${found}.`.includes(` v${wanted}.`)) return undefined;
  return `${tool("kubelet")} is ${found}, and not ${wanted}. Take it off PATH and KUBEBUILDER_ASSETS.`;
}

export function buildDebianRoot(): void {
  if (existsSync(DEBIAN_ROOT)) return;
  console.error(`Building a node's root file system in ${DEBIAN_ROOT}. This happens once.`);
  mkdirSync(CACHE, { recursive: true });
  const staging = mkdtempSync(join(CACHE, "building-"));
  try {
    execFileSync(BUILD_ROOT, [staging], { stdio: "inherit" });
    renameSync(staging, DEBIAN_ROOT);
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}

export function buildImage(): void {
  console.error("Building the executable and the image.");
  execFileSync("npm", ["run", "image"], { cwd: ROOT, stdio: "pipe" });
}
