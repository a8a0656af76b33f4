import type { Pod } from "../../engine/fleet/pod.js";

/** A pod as the gate sees it. `web-3` belongs to the workload `web`, and it was Ready long before any rollout. */
export function podOf(node: string, name: string, more: Partial<Pod> = {}): Pod {
  const workload = name.replace(/-[^-]*$/, "");
  const kind = { agent: "daemon", cni: "daemon", job: "job", bare: "bare" }[workload] ?? "service";
  const calm = { state: "ready", reason: undefined, createdMs: 0, sinceMs: 0, restarts: 0, crashedMs: undefined };
  return { id: name, name: `shop/${name}`, node, kind, workload, ...calm, requests: { pods: 1 }, ...more } as Pod;
}
