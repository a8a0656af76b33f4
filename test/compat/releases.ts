// The releases that this checkout must stay compatible with. Each is taken from git and built once, under build/releases.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { takeLock } from "../support/lock.js";
import { ROOT } from "../support/rollout.js";

/** Add each release's commit here, oldest first. */
const COMMITS = ["dc6327167ee43285621f52a7c18327f3e498ae61", "fbfb517e8c626d4c03a6a6ae78505952dd643f0c"];

const CACHE = join(ROOT, "build/releases");
const BUILD_TIMEOUT_MS = 600_000;

/** A built hashroll: a release, or this checkout. */
export interface Version {
  readonly name: string;
  /** As its package.json says, such as 0.1.0. */
  readonly number: string;
  /** The package's directory. */
  readonly root: string;
  /** Its `rollout` command. */
  readonly script: string;
}

const readJson = (path: string) => JSON.parse(readFileSync(path, "utf8"));

function versionAt(name: string, root: string): Version {
  const { version, bin } = readJson(join(root, "package.json"));
  return { name, number: version, root, script: join(root, bin.rollout) };
}

function archiveOf(commit: string): Buffer {
  const { status, stdout, stderr, error } = spawnSync("git", ["archive", commit], { cwd: ROOT, maxBuffer: Infinity });
  if (status === 0) return stdout;
  throw new Error(
    `The compatibility tests build release ${commit} from git, and cannot read it here ` +
      `(${error?.message ?? String(stderr).trim()}).\n` +
      "In a shallow clone, run: git fetch --unshallow\n" +
      "A source tarball has no history, so run the tests in a clone.",
  );
}

/** Whether this checkout has installed every package that the release needs, at the same version. */
function canBorrowPackages(root: string): boolean {
  const [wanted, installed] = [root, ROOT].map((each) => readJson(join(each, "package-lock.json")).packages);
  return Object.keys(wanted).every((path) => path === "" || wanted[path].version === installed[path]?.version);
}

function build(commit: string, root: string): void {
  const archive = archiveOf(commit);
  rmSync(root, { recursive: true, force: true });
  mkdirSync(root);
  execFileSync("tar", ["-x"], { cwd: root, input: archive });
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: process.env.REGISTRY_CA_CERTS };
  if (canBorrowPackages(root)) symlinkSync("../../../node_modules", join(root, "node_modules"));
  else execFileSync("npm", ["ci", "--ignore-scripts", "--no-audit", "--no-fund"], { cwd: root, env });
  execFileSync("npm", ["run", "build"], { cwd: root });
}

function releaseAt(commit: string): Version {
  const name = commit.slice(0, 7);
  const root = join(CACHE, name);
  const stamp = join(root, ".built");
  mkdirSync(CACHE, { recursive: true });
  const unlock = takeLock(`${root}.lock`, BUILD_TIMEOUT_MS);
  try {
    // Borrowed packages change with this checkout's lock file, and may then no longer suit the release.
    const packages = readFileSync(join(ROOT, "package-lock.json"), "utf8");
    if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== packages) {
      build(commit, root);
      writeFileSync(stamp, packages);
    }
  } finally {
    unlock();
  }
  return versionAt(name, root);
}

export const CURRENT = versionAt("this checkout", ROOT);
export const RELEASES = COMMITS.map(releaseAt);

/** The release of this name and every later one, for a test of something that it was the first to have. */
export function releasesSince(name: string): Version[] {
  const index = RELEASES.findIndex((release) => release.name === name);
  if (index < 0) throw new Error(`${name} is not a release.`);
  return RELEASES.slice(index);
}
