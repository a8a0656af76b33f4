// Before a run of every test file: installs what it may, or says in one message what is missing.
import type { TestProject } from "vitest/node";
import { whyNoNamespaces } from "./namespaces.js";
import { installEverything, whatCannotBeInstalled } from "./tools.js";

function stopIfAny(needs: readonly (string | undefined)[]): void {
  const lines = needs.flatMap((need) => (need ? `- ${need}` : []));
  if (lines.length === 0) return;
  console.error(["No test was run. The tests need:", ...lines, "`npm run test:fast` needs only Node.js."].join("\n"));
  process.exit(1);
}

export function setup({ vitest }: TestProject): void {
  // A run of some files needs only what those ask for.
  if (vitest.filenamePattern?.length) return;
  const isRoot = process.getuid?.() === 0;
  stopIfAny([...whatCannotBeInstalled(), isRoot ? undefined : "Root, to run real kubelets in private namespaces."]);
  stopIfAny(installEverything());
  stopIfAny([whyNoNamespaces()]);
}
