import { execFileSync, spawnSync } from "node:child_process";
import { hash } from "node:crypto";
import { accessSync, constants, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { takeLock } from "./lock.js";

export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "hashroll");
const CONDA_PROGRAMS = [
  "actionlint",
  "etcd",
  "etcdctl",
  "helm",
  "kube-apiserver",
  "kube-controller-manager",
  "kube-scheduler",
  "kubectl",
  "kubelet",
  "prometheus",
  "syft",
];
/** By default, the newest release that the kubelet preset's data was written from. */
const KUBERNETES = process.env.TEST_KUBERNETES || "1.34";
const CONDA_PACKAGES = [
  `kubernetes-server=${KUBERNETES}`,
  `kubernetes-client=${KUBERNETES}`,
  "etcd",
  "prometheus",
  "kubernetes-helm=4",
  "syft",
  "actionlint",
];
/** Named after its packages, so that a cache from before one was added is not taken for whole. */
const PREFIX = join(CACHE, `tools-${hash("sha256", CONDA_PACKAGES.join()).slice(0, 8)}`);
const DEBIAN_SCRIPT = join(import.meta.dirname, "../../scripts/debian-packages.sh");
const MICROMAMBA_GUIDE = "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html";
const INSTALL_TIMEOUT_MS = 600_000;

let installFailure: string | undefined;
let debianFailure: string | undefined;

/** The path of a program, installed first if need be; undefined if it cannot be had. */
export function findTool(name: string): string | undefined {
  const found = locate(name);
  if (found) return found;
  if (CONDA_PROGRAMS.includes(name)) installFailure ??= install();
  else installDebianPackages();
  return locate(name);
}

/** As `findTool`, but throws and says how to get the program. */
export function tool(name: string): string {
  const path = findTool(name);
  if (!path) throw new Error(howToGet(name));
  return path;
}

export function howToGet(name: string): string {
  if (!CONDA_PROGRAMS.includes(name)) {
    const why = debianFailure ? `, and was not installed (${debianFailure})` : "";
    return `${name} is missing${why}. On Debian, this installs all that the tests need: sudo ${DEBIAN_SCRIPT}`;
  }
  return (
    `${name} is not in KUBEBUILDER_ASSETS or on PATH, and could not be installed (${installFailure ?? `not in ${PREFIX}`}). ` +
    `With micromamba: micromamba ${createArguments(PREFIX).join(" ")}`
  );
}

/** On a machine with systemd, installing nginx and containerd also starts them, which is for its owner to decide. */
const mayInstallPackages = () => process.getuid?.() === 0 && !existsSync("/run/systemd/system") && !!locate("apt-get");

const missingPrograms = () => CONDA_PROGRAMS.filter((name) => !locate(name));
const missingPackages = () => execFileSync("bash", [DEBIAN_SCRIPT, "--list"], { encoding: "utf8" }).trim();

/** What a person must install before all the tests can run. It changes nothing. */
export function whatCannotBeInstalled(): string[] {
  const [packages, programs] = [missingPackages(), missingPrograms()];
  const needs = [];
  if (packages && !mayInstallPackages()) needs.push(`Debian's packages ${packages}. Run: sudo ${DEBIAN_SCRIPT}`);
  if (programs.length > 0 && !locate("micromamba"))
    needs.push(`micromamba on PATH (${MICROMAMBA_GUIDE}). With it they fetch ${programs.join(", ")} from conda-forge.`);
  return needs;
}

/** Returns how to get whatever could not be installed. */
export function installEverything(): string[] {
  if (missingPackages()) installDebianPackages();
  const [packages, program] = [missingPackages(), CONDA_PROGRAMS.find((name) => !findTool(name))];
  return [packages, program].flatMap((name) => (name ? howToGet(name) : []));
}

export function installDebianPackages(): void {
  if (!mayInstallPackages()) debianFailure = "that is done unasked only as root in a Debian container";
  if (debianFailure !== undefined) return;

  mkdirSync(CACHE, { recursive: true });
  const release = takeLock(join(CACHE, "debian.lock"), INSTALL_TIMEOUT_MS);
  const { status, stderr, error } = spawnSync("bash", [DEBIAN_SCRIPT], {
    encoding: "utf8",
    timeout: INSTALL_TIMEOUT_MS,
  });
  release();
  process.stderr.write(stderr ?? "");
  if (status !== 0) debianFailure = error?.message ?? stderr.trim().slice(-300);
}

function locate(name: string): string | undefined {
  const { KUBEBUILDER_ASSETS, PATH = "" } = process.env;
  return [KUBEBUILDER_ASSETS, ...PATH.split(delimiter), "/usr/sbin", "/sbin", join(PREFIX, "bin")]
    .flatMap((directory) => (directory ? [join(directory, name)] : []))
    .find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function createArguments(prefix: string): string[] {
  return ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", ...CONDA_PACKAGES];
}

/**
 * Returns why it failed, if it did. The programs work from any path, so they are installed aside and renamed into
 * place: nobody sees half an installation, and one that is interrupted is simply done again.
 */
function install(): string | undefined {
  const micromamba = locate("micromamba");
  if (!micromamba) return "micromamba is not on PATH";
  mkdirSync(CACHE, { recursive: true });
  const release = takeLock(join(CACHE, "tools.lock"), INSTALL_TIMEOUT_MS);
  const staging = mkdtempSync(join(CACHE, "installing-"));
  try {
    if (existsSync(PREFIX)) return undefined;
    process.stderr.write(`Installing ${CONDA_PACKAGES.join(", ")} into ${PREFIX}. This happens once.\n`);
    const prefix = join(staging, "tools");
    const result = spawnSync(micromamba, createArguments(prefix), { encoding: "utf8", timeout: INSTALL_TIMEOUT_MS });
    if (result.status !== 0) return `micromamba: ${result.error?.message ?? result.stderr.trim().slice(-300)}`;
    if (!existsSync(PREFIX)) renameSync(prefix, PREFIX);
    return undefined;
  } finally {
    rmSync(staging, { recursive: true, force: true });
    release();
  }
}
