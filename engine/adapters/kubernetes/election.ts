// Leader election by Lease. It saves duplicate work and notices; safety comes from conditional writes of the record.
import { scoped, type Clock } from "../../base/clock.js";
import { CONTROLLER_LEASE } from "../../record/configmap.js";
import { hasCode } from "../../base/errors.js";
import { LOST_RACE } from "../../store/commit.js";
import type { KubeClient } from "./client.js";
import { leasesPath, microTime, type Lease } from "./leases.js";
import { ifNotFound } from "./nodes.js";

export interface Candidacy {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly namespace: string;
  readonly identity: string;
  readonly leaseMs: number;
  readonly onTrouble: (error: unknown) => void;
}

export class Election {
  /** Another's Lease has run out when it has not changed for its duration on our own clock. */
  private seen = { version: "", atMs: 0 };

  constructor(private readonly parts: Candidacy) {}

  /** Runs `lead` whenever this process holds the Lease, with a signal that aborts when it no longer does. */
  async run(signal: AbortSignal, lead: (term: AbortSignal) => Promise<void>): Promise<void> {
    const { clock, leaseMs, identity } = this.parts;
    const pause = () => clock.sleep(leaseMs / 6, signal);
    for (; !signal.aborted; await pause()) {
      if (!(await this.claim(identity))) continue;
      let leading: Promise<void> | undefined;
      await scoped(signal, async (term) => {
        const renewing = async () => {
          // It steps down with a third of the Lease left, before anyone can take over.
          for (let renewedMs = clock.elapsedMs(); clock.elapsedMs() - renewedMs < leaseMs / 2;) {
            await pause();
            if (term.aborted) return;
            if (await this.claim(identity)) renewedMs = clock.elapsedMs();
          }
        };
        await Promise.race([(leading = lead(term)), renewing()]);
      });
      await leading;
      // Letting go saves the next leader the wait.
      await this.claim("");
    }
  }

  /** Writes `holder` into the Lease if it is ours, free or run out. */
  private async claim(holder: string): Promise<boolean> {
    const { client, clock, namespace, identity, leaseMs, onTrouble } = this.parts;
    const path = `${leasesPath(namespace)}/${CONTROLLER_LEASE}`;
    const send = (method: "GET" | "PUT" | "POST", to: string, body?: Lease) =>
      client.request<Lease>({ method, path: to, body, timeoutMs: leaseMs / 3, retries: 0 });
    try {
      const lease = await send("GET", path).catch(ifNotFound);
      const version = lease?.metadata.resourceVersion ?? "";
      if (version !== this.seen.version) this.seen = { version, atMs: clock.elapsedMs() };
      const { holderIdentity = "", leaseDurationSeconds = 0 } = lease?.spec ?? {};
      const lapsed = clock.elapsedMs() - this.seen.atMs > leaseDurationSeconds * 1000;
      if (![identity, ""].includes(holderIdentity) && !lapsed) return false;
      const spec = {
        holderIdentity: holder,
        leaseDurationSeconds: Math.ceil(leaseMs / 1000),
        renewTime: microTime(client.now()),
      };
      if (lease) await send("PUT", path, { ...lease, spec });
      else await send("POST", leasesPath(namespace), { metadata: { name: CONTROLLER_LEASE }, spec });
      return true;
    } catch (error) {
      if (!hasCode(error, ...LOST_RACE)) onTrouble(error);
      return false;
    }
  }
}
