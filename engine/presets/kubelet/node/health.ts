import type { Problem } from "../../service.js";
import type { Clock } from "../../../base/clock.js";
import { clip } from "../../../base/text.js";
import { messageOf } from "../../../base/errors.js";
import { endpointOf } from "../launch.js";
import { httpRequest } from "../../../adapters/host/http.js";
import { ageMs, findKubelet, isRunning, type KubeletProcess } from "./process.js";

/** A kubelet answers /healthz before it starts the managers that many bad configs die in, so it must also last. */
const STEADY_MS = 5000;
const CRASH_LOOP = { exits: 3, withinMs: 300_000 };
const TIMEOUT_MS = 5000;
const SEE_LOG = "See journalctl -u kubelet.";

/** Keeps track of the kubelet from one run to the next. */
export class KubeletHealth {
  private known: KubeletProcess | undefined;
  /** When it was found to have exited unasked. */
  private exitsAtMs: number[] = [];

  constructor(
    private readonly node: string,
    private readonly targetDir: string,
    private readonly clock: Clock,
  ) {}

  /** Searches /proc only when the last one has gone. */
  async process(): Promise<KubeletProcess | undefined> {
    if (this.known && (await isRunning(this.known))) return this.known;
    if (this.known) this.exitsAtMs = [...this.exitsAtMs, this.clock.elapsedMs()].slice(-CRASH_LOOP.exits);
    return (this.known = await findKubelet(this.node, this.targetDir));
  }

  /** After a restart that the agent asked for: nothing before it counts. */
  forget(): void {
    this.known = undefined;
    this.exitsAtMs = [];
  }

  async probe(signal: AbortSignal): Promise<Problem> {
    const kubelet = await this.process();
    if (!kubelet) return `The kubelet is not running. ${SEE_LOG}`;
    const youthMs = Math.min(STEADY_MS - ageMs(kubelet), STEADY_MS);
    if (youthMs > 0) await this.clock.sleep(youthMs, signal);
    if (!(await isRunning(kubelet))) return `The kubelet exits soon after it starts. ${SEE_LOG}`;
    const recent = this.exitsAtMs.filter((atMs) => this.clock.elapsedMs() - atMs < CRASH_LOOP.withinMs);
    if (recent.length >= CRASH_LOOP.exits)
      return `The kubelet has exited ${recent.length} times in 5 minutes. ${SEE_LOG}`;

    const endpoint = endpointOf(kubelet, "health");
    if (!endpoint) return undefined;
    const { host, port } = endpoint;
    try {
      const url = new URL(`http://${host.includes(":") ? `[${host}]` : host}:${port}/healthz`);
      const { status, text } = await httpRequest(url, { timeoutMs: TIMEOUT_MS, maxBytes: 1024, signal });
      return status === 200 ? undefined : `The kubelet's /healthz answered ${status}: ${clip(text.trim(), 200)}`;
    } catch (error) {
      return `The kubelet does not answer /healthz: ${messageOf(error)}`;
    }
  }
}
