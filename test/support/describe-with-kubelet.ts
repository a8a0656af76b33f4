import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { describeUnavailable } from "./describe-with.js";
import { insideNamespaces, NAMESPACES_SCRIPT, whyNoNamespaces } from "./namespaces.js";
import { startProcess } from "./processes.js";
import { findTool, howToGet } from "./tools.js";

const PROGRAMS = ["etcd", "kube-apiserver", "kubectl", "kubelet", "containerd", "unshare", "ip"];
const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const FILE_TIMEOUT_MS = 600_000;

/**
 * A suite that may start kubelets; it should be all that its file holds. Pass `import.meta.url`. An ordinary run sees one
 * test, which runs the file again inside private namespaces, so every server, command and agent that the suite starts
 * is in there too. To see or pick single tests, enter first: test/support/namespaces.sh npx vitest run FILE -t NAME
 */
export function describeWithKubelet(fileUrl: string, title: string, suite: () => void): void {
  if (insideNamespaces()) return void describe(title, suite);

  const missing = PROGRAMS.filter((name) => !findTool(name));
  const obstacle = missing.length > 0 ? missing.map(howToGet).join("\n") : whyNoNamespaces();
  if (obstacle) return describeUnavailable(title, obstacle);

  test(`${title}, in private namespaces`, { timeout: FILE_TIMEOUT_MS }, async () => {
    const vitest = [process.execPath, "node_modules/vitest/vitest.mjs", "run", "--reporter=verbose"];
    const run = startProcess("sh", [NAMESPACES_SCRIPT, ...vitest, fileURLToPath(fileUrl)], { cwd: ROOT });
    onTestFinished(async () => void (await run.stop("SIGKILL")));
    const { code } = await run.exited;
    expect(code, run.output()).toBe(0);
    console.log(run.stdout());
  });
}
