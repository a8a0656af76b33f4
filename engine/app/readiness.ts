// Whether an agent works, for the DaemonSet's readiness probe. How its node or its config is doing plays no part.
import type { Snapshot } from "../agent/source.js";
import type { NodeLink } from "./node-link.js";

export interface Readiness {
  /** The link to give the agent. */
  readonly link: NodeLink;
  /** Undefined once the agent is ready. */
  readonly whyNotReady: () => string | undefined;
}

/**
 * An agent is ready once it has read its record, or learnt that there is none, and has delivered a report.
 *
 * It then stays ready. A DaemonSet replaces an old pod that is not Ready at once, whatever its `maxUnavailable`, so
 * if an outage made every agent unready, a broken image that had stopped at one node would reach them all.
 */
export function trackReadiness(link: NodeLink): Readiness {
  const { source, send } = link;
  let hasRead = false;
  let isReady = false;

  function noteRead({ ref }: Snapshot): void {
    hasRead = true;
    // With no credentials, or on a Node whose group names no record, there is nowhere to report.
    if (!send || !ref) isReady = true;
  }

  const watch: typeof source.watch = (watcher, signal) => {
    const see = (snapshot: Snapshot) => {
      noteRead(snapshot);
      watcher.see(snapshot);
    };
    return source.watch({ see, trouble: (error) => watcher.trouble(error) }, signal);
  };
  const sendAndNote: typeof send = async (ref, report, signal) => {
    await send?.(ref, report, signal);
    if (hasRead) isReady = true;
  };

  return {
    link: { ...link, source: { ...source, watch }, send: send && sendAndNote },
    whyNotReady() {
      if (isReady) return undefined;
      return `The agent has not ${hasRead ? "delivered a report" : "read its record"} yet. Its log says why.`;
    },
  };
}
