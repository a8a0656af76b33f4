import { readFileSync } from "node:fs";

/** A process's resident memory in megabytes: now, or the most that it has ever had. */
export function residentMb(pid: number | undefined, which: "VmRSS" | "VmHWM" = "VmRSS"): number {
  const status = readFileSync(`/proc/${pid ?? "self"}/status`, "utf8");
  return (Number(new RegExp(`${which}:\\s*(\\d+)`).exec(status)?.[1]) * 1024) / 1e6;
}
