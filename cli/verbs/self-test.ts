// What a test pod runs. A driver reads the result from the container's termination message.
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { HashrollError } from "../../engine/index.js";
import type { Run } from "../input/invocation.js";

const TERMINATION_LOG = "/dev/termination-log";
/** A new pod's network can take a moment, and so can a DNS pod whose kubelet has just restarted. */
const PATIENCE_MS = 15_000;

/** Resolves with what went wrong, or with nothing if a try succeeded in time. */
async function problemOf(what: string, attempt: () => Promise<unknown>): Promise<string> {
  const endsMs = performance.now() + PATIENCE_MS;
  for (;;) {
    try {
      await attempt();
      return "";
    } catch (error) {
      if (performance.now() >= endsMs) return `${what}: ${(error as NodeJS.ErrnoException).code ?? String(error)}`;
      await sleep(1000);
    }
  }
}

async function reach(host: string, port: number): Promise<void> {
  const socket = connect({ host, port, signal: AbortSignal.timeout(5000) });
  await once(socket, "connect").finally(() => socket.destroy());
}

export const selfTestVerb: Run = async () => {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = process.env;
  if (!host)
    throw new HashrollError("input", "usage", "self-test runs in a pod, where KUBERNETES_SERVICE_HOST is set.");
  // A lookup cannot be cancelled, and by default one that gets no answer takes a minute or more.
  process.env.RES_OPTIONS = "timeout:1 attempts:1";
  const [network, dns] = await Promise.all([
    problemOf(`could not reach the Service at ${host}:${port}`, () => reach(host, Number(port))),
    // A short name, so that the pod's search domains are tested too.
    problemOf("could not resolve kubernetes.default", () => lookup("kubernetes.default")),
  ]);
  const result = `${JSON.stringify({ network, dns })}\n`;
  if (existsSync(TERMINATION_LOG)) writeFileSync(TERMINATION_LOG, result);
  process.stdout.write(result);
  if (network || dns) throw new HashrollError("unavailable", "self-test", [network, dns].filter(Boolean).join("; "));
};
