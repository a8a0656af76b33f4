import { readFileSync } from "node:fs";

/** Resident memory now, or the most that the process has ever had. */
type Which = "VmRSS" | "VmHWM";

/** Megabytes, from the text of a process's status file in /proc. */
export function mbInStatus(status: string, which: Which): number {
  return (Number(new RegExp(`${which}:\\s*(\\d+)`).exec(status)?.[1]) * 1024) / 1e6;
}

export function residentMb(pid: number | undefined, which: Which = "VmRSS"): number {
  return mbInStatus(readFileSync(`/proc/${pid ?? "self"}/status`, "utf8"), which);
}
