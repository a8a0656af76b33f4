import { directImports } from "./direct-imports.js";
import { lightKubeClient } from "./light-kube-client.js";

/** How esbuild bundles the command. Unbundled, the Kubernetes client alone costs half a second and 77 MB. */
export const BUNDLE = {
  entryPoints: [`${import.meta.dirname}/../cli/rollout.ts`],
  bundle: true,
  minify: true,
  platform: "node",
  target: "node20",
  plugins: [directImports, lightKubeClient],
  logLevel: "warning",
};
