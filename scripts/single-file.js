// The command as one file for Linux that needs no Node.js: a release of Node.js, with the bundle injected.
import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { chmodSync, copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { inject } from "postject";
import { BUNDLE } from "./bundle.js";

/**
 * Distributions build Node.js on shared libraries, so theirs cannot become one file. These are the official builds, as
 * npm has them. The release workflow compares them with the Node.js project's own downloads.
 */
export const NODE_VERSION = "20.20.2";
export const NODE_BUILDS = {
  amd64: { arch: "x64", sha256: "6295488653f0d93b0a157841746fef7e72cc4328cfb60c4bbe0ca2668a836ffd" },
  arm64: { arch: "arm64", sha256: "05a69ccdcb795f2a8b86c145e71a6a37cce84fccef5aaf25a8fe38bc9423e732" },
};
export const THIS_ARCHITECTURE = Object.keys(NODE_BUILDS).find((name) => NODE_BUILDS[name].arch === process.arch);

/** Returns a folder under `work` that has bin/node and LICENSE. */
export function unpackNode(architecture, work) {
  const { arch, sha256 } = NODE_BUILDS[architecture];
  const folder = join(work, `node-${arch}`);
  if (existsSync(folder)) return folder;
  mkdirSync(folder);
  const name = `node-linux-${arch}`;
  execFileSync("npm", ["pack", "--prefer-offline", `${name}@${NODE_VERSION}`], { cwd: folder, stdio: "pipe" });
  const wanted = ["package/bin/node", "package/LICENSE"];
  execFileSync("tar", ["-xzf", `${name}-${NODE_VERSION}.tgz`, "--strip-components=1", ...wanted], { cwd: folder });
  const found = hash("sha256", readFileSync(join(folder, "bin/node")));
  if (found !== sha256) throw new Error(`The program in ${name}@${NODE_VERSION} has the hash ${found}, not ${sha256}.`);
  return folder;
}

/** Returns what to inject, which serves every architecture, and the paths of the files that went into it. */
export async function bundleForNode(work) {
  if (process.platform !== "linux" || !THIS_ARCHITECTURE) throw new Error("Build this on Linux, on amd64 or arm64.");
  const absWorkingDir = join(import.meta.dirname, "..");
  const outfile = join(work, "rollout.cjs");
  const { metafile } = await build({ ...BUNDLE, absWorkingDir, outfile, format: "cjs", metafile: true });
  // The blob holds the script's path, so that path is a relative one.
  const config = { main: "rollout.cjs", output: "rollout.blob", disableExperimentalSEAWarning: true };
  writeFileSync(join(work, "sea.json"), JSON.stringify(config));
  const node = join(unpackNode(THIS_ARCHITECTURE, work), "bin/node");
  execFileSync(node, ["--experimental-sea-config", "sea.json"], { cwd: work, stdio: "pipe" });
  const inputs = Object.keys(Object.values(metafile.outputs)[0].inputs).map((path) => join(absWorkingDir, path));
  return { blob: readFileSync(join(work, "rollout.blob")), inputs };
}

export async function writeExecutable({ blob, architecture, output, work }) {
  copyFileSync(join(unpackNode(architecture, work), "bin/node"), output);
  chmodSync(output, 0o755);
  await inject(output, "NODE_SEA_BLOB", blob, { sentinelFuse: "NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2" });
}
