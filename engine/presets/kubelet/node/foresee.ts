// What a change would do to this node's kubelet, found out before any file is written.
import type { Checks, Forecast } from "../../forecast.js";
import type { Change, Problem } from "../../service.js";
import { foreseeBoot } from "../../sysctl/node/protected-defaults.js";
import { lackOfRoom } from "../headroom.js";
import { foreseeDns } from "./cluster-dns.js";
import { measure } from "./measure.js";
import { foreseePaths } from "./paths.js";
import { foreseePodLimit } from "./pod-processes.js";
import { configAfter, type KubeletProcess } from "./process.js";
import { askKubelet } from "./trial-start.js";

const notAsked = (why: string): Forecast => ({
  unchecked: `The config was not checked by the kubelet before the restart: ${why}.`,
});

/** Why the kubelet would exit, evict pods or start no more. `kubelet` is undefined while it is not running. */
export async function foresee(
  kubelet: KubeletProcess | undefined,
  change: Change,
  { checks, stateDir }: { readonly checks: Checks; readonly stateDir: string },
  signal: AbortSignal,
): Promise<Problem> {
  if (!kubelet) return checks.firstHarm(change, [() => notAsked("it was not running")]);
  const { dropIns, settings } = await configAfter(kubelet, change.replacements);
  const next = { flags: kubelet.flags, settings };
  return checks.firstHarm(change, [
    async () => ({ harm: lackOfRoom(kubelet, next, await measure(kubelet)).join(" ") || undefined }),
    () => foreseePodLimit(kubelet, next),
    () => foreseePaths(kubelet, next, change),
    () => foreseeDns(kubelet, next),
    () => foreseeBoot(kubelet, change.roots, change.roots.get("sysctl")),
    async () => {
      const answer = await askKubelet(kubelet, dropIns, `${stateDir}/kubelet-check`, signal);
      if (answer.outcome === "rejected") return { harm: `This node's kubelet rejects it: ${answer.reason}.` };
      return answer.outcome === "no-answer" ? notAsked(answer.reason) : {};
    },
  ]);
}
