// Builds the WASM core, then the library (one file per module, with types), then the command line (a bundle).
import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { buildCore } from "./build-core.js";
import { lightKubeClient } from "./light-kube-client.js";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
rmSync("dist", { recursive: true, force: true });
mkdirSync("build", { recursive: true });

await buildCore();

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
execFileSync(process.execPath, [tsc, "-p", "tsconfig.build.json"], { stdio: "inherit" });

// Bundled and split by verb, so `--help` and the agent load only what they use. Unbundled, the Kubernetes
// client alone costs half a second and 77 MB.
await build({
  entryPoints: ["cli/rollout.ts"],
  outdir: "dist/cli",
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  platform: "node",
  target: "node20",
  banner: { js: 'import { createRequire as __cr } from "node:module"; const require = __cr(import.meta.url);' },
  plugins: [lightKubeClient],
  logLevel: "warning",
});
chmodSync("dist/cli/rollout.js", 0o755);
