import { fileURLToPath } from "node:url";
import { directImports } from "./direct-imports.js";
import { lightKubeClient } from "./light-kube-client.js";

/** How esbuild bundles the command. Unbundled, the Kubernetes client alone costs half a second and 77 MB. */
export const BUNDLE = {
  entryPoints: [fileURLToPath(new URL("../cli/rollout.ts", import.meta.url))],
  bundle: true,
  minify: true,
  platform: "node",
  target: "node20",
  plugins: [directImports, lightKubeClient],
  logLevel: "warning",
};
