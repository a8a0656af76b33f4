// Debian's builds of containerd from three of its releases, unpacked into the cache. Nothing is installed.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { takeLock } from "./lock.js";
import { CACHE } from "./tools.js";

const SUITES = { "1.6": "bookworm", "1.7": "trixie", "2": "forky" };
export const CONTAINERD_VERSIONS = Object.keys(SUITES);

const HOST_SOURCES = "/etc/apt/sources.list.d/debian.sources";
const KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";

function unpack(suite: string, destination: string): void {
  const work = mkdtempSync(join(CACHE, "installing-"));
  try {
    const sources = existsSync(HOST_SOURCES) ? readFileSync(HOST_SOURCES, "utf8") : "";
    const mirror = /^URIs: (\S+)/m.exec(sources)?.[1] ?? "https://deb.debian.org/debian";
    mkdirSync(`${work}/lists/partial`, { recursive: true });
    writeFileSync(`${work}/sources.list`, `deb [signed-by=${KEYRING}] ${mirror} ${suite} main\n`);
    const options = [
      `Dir::Etc::SourceList=${work}/sources.list`,
      "Dir::Etc::SourceParts=/dev/null",
      `Dir::State::Lists=${work}/lists`,
      `Dir::Cache=${work}`,
      "Acquire::Languages=none",
    ].flatMap((option) => ["-o", option]);
    const script =
      'apt-get "$@" update && apt-get "$@" download containerd && dpkg-deb --extract containerd_*.deb root';
    execFileSync("sh", ["-c", script, "sh", "-qq", ...options], { cwd: work, stdio: "pipe" });
    renameSync(`${work}/root/usr/bin`, destination);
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
