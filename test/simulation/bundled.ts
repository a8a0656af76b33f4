import { join } from "node:path";
import { build } from "esbuild";
import { runProcess, tempDir } from "../support/processes.js";
import { plant } from "./planted.js";

/**
 * The simulation always runs from a bundle. There an `import()` waits for no disk, which virtual time would not wait for.
 * A bundle is also faster, and lets a bug be planted.
 */
export async function bundleSimulation(entry: string, bugs = {}) {
  const file = join(tempDir(), "main.mjs");
  await build({
    ...{ entryPoints: [join(import.meta.dirname, entry)], outfile: file, plugins: [plant(bugs)] },
    ...{ bundle: true, platform: "node", format: "esm", sourcemap: true, external: ["@kubernetes/client-node/*"] },
    banner: { js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);' },
  });
  return file;
}

export async function simulation(entry = "main.ts") {
  const file = await bundleSimulation(entry);
  return (...args) => runProcess(process.execPath, [file, ...args]);
}
