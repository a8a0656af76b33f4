// Builds the WASM core, the dashboard's page, the library (a file per module, with types) and the command (a bundle).
import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { build } from "esbuild";
import { buildCore } from "./build-core.js";
import { buildPage } from "./build-page.js";
import { BUNDLE } from "./bundle.js";

process.chdir(`${import.meta.dirname}/..`);
rmSync("dist", { recursive: true, force: true });
mkdirSync("build", { recursive: true });

await buildCore();
await buildPage();

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
execFileSync(process.execPath, [tsc, "-p", "tsconfig.build.json"], { stdio: "inherit" });

// Split by verb, so that `--help` and the agent load only what they use.
await build({
  ...BUNDLE,
  outdir: "dist/cli",
  splitting: true,
  format: "esm",
  banner: { js: 'import { createRequire as __cr } from "node:module"; const require = __cr(import.meta.url);' },
});
chmodSync("dist/cli/rollout.js", 0o755);
