// What all who look at one store have in common, however many records they look at.
import { withDeadline } from "../base/clock.js";
import { hasCode } from "../base/errors.js";
import { refBeside } from "../record/configmap.js";
import type { Store } from "../store/store.js";
import type { Target } from "../store/target.js";
import { NodeWatch } from "./fleet-cache.js";

const PING_EVERY_MS = 5000;
const PING_PATIENCE_MS = 5000;

const open = new WeakMap<Store, StoreMonitor>();

/** One watch of the store's Nodes, and one check that the store still answers. Both end with their last user. */
export class StoreMonitor {
  readonly nodeWatch = new NodeWatch();
  /** Why the store gave no answer when it was last asked. */
  silence: unknown;
  private readonly stop = new AbortController();
  private users = 0;

  /** For use until the signal aborts. */
  static join(target: Target, signal: AbortSignal): StoreMonitor {
    const shared = open.get(target.store) ?? new StoreMonitor();
    if (signal.aborted) return shared;
    if (shared.users++ === 0) {
      open.set(target.store, shared);
      void shared.nodeWatch.watch(target.store, shared.stop.signal);
      void shared.keepPinging(target);
    }
    signal.addEventListener("abort", () => {
      if (--shared.users > 0) return;
      shared.stop.abort();
      open.delete(target.store);
    });
    return shared;
  }

  /** A server that hangs ends no watch, so its silence would pass for that of every node. */
  private async keepPinging({ store, ref, clock }: Target): Promise<void> {
    const { signal } = this.stop;
    // No such object exists, so the answer is small.
    const ping = () => store.get(refBeside(ref, "ping"));
    while (true) {
      await clock.sleep(PING_EVERY_MS, signal);
      if (signal.aborted) return;
      this.silence = await withDeadline(clock, PING_PATIENCE_MS, `The ${store.location}`, signal, ping).then(
        () => undefined,
        (error: unknown) => (hasCode(error, "forbidden") ? undefined : error),
      );
    }
  }
}
