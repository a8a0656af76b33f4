// Debian's builds of containerd from three of its releases, unpacked into the cache. Nothing is installed.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { unpackDebian } from "../../scripts/debian.js";
import { takeLock } from "./lock.js";
import { CACHE } from "./tools.js";

const SUITES = { "1.6": "bookworm", "1.7": "trixie", "2": "forky" };
export const CONTAINERD_VERSIONS = Object.keys(SUITES);

function unpack(suite: string, destination: string): void {
  const work = mkdtempSync(join(CACHE, "installing-"));
  try {
    const architecture = execFileSync("dpkg", ["--print-architecture"], { encoding: "utf8" }).trim();
    const [{ folder }] = unpackDebian({ suite, architecture, names: ["containerd"], work });
    renameSync(`${folder}/usr/bin`, destination);
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}

/** The folder with containerd, ctr and the shims of a version such as 1.7 or 2.1. The first call needs the network. */
export function containerdFolder(version: string): string {
  const suite = SUITES[version] ?? SUITES[version.split(".")[0]];
  if (!suite) throw new Error(`Debian has no containerd ${version}. It has ${CONTAINERD_VERSIONS.join(", ")}.`);
  const folder = join(CACHE, `containerd-${suite}`);
  if (!existsSync(folder)) {
    mkdirSync(CACHE, { recursive: true });
    const release = takeLock(`${folder}.lock`, 600_000);
    try {
      if (!existsSync(folder)) unpack(suite, folder);
    } finally {
      release();
    }
  }
  const found = execFileSync(`${folder}/containerd`, ["--version"], { encoding: "utf8" });
  if (!found.includes(` ${version}.`)) throw new Error(`Debian ${suite} has ${found.trim()}, and not ${version}.`);
  return folder;
}
