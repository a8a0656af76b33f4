// Builds the command as one file that needs no Node.js: a copy of this Node.js with the bundle injected. Linux only.
import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import { inject } from "postject";
import { BUNDLE } from "./bundle.js";

if (process.config.variables.node_shared) {
  console.error(
    "This Node.js keeps its engine in a shared library, so it cannot become one file. Use an official build.",
  );
  process.exit(1);
}

const output = resolve(process.argv[2] ?? "build/rollout");
const scratch = mkdtempSync(join(tmpdir(), "hashroll-"));
const [main, blob, config] = ["rollout.cjs", "rollout.blob", "sea.json"].map((name) => join(scratch, name));
try {
  await build({ ...BUNDLE, outfile: main, format: "cjs" });
  writeFileSync(config, JSON.stringify({ main, output: blob, disableExperimentalSEAWarning: true }));
  execFileSync(process.execPath, ["--experimental-sea-config", config], { stdio: "pipe" });
  copyFileSync(process.execPath, output);
  chmodSync(output, 0o755);
  await inject(output, "NODE_SEA_BLOB", readFileSync(blob), {
    sentinelFuse: "NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2",
  });
  console.log(output);
} finally {
  rmSync(scratch, { recursive: true });
}
