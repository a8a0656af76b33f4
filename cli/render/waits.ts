// The words for a wait and for a driver. The terminal and the page share them, so this imports nothing of Node.js.
import { formatDuration } from "../../engine/format.js";
import type { Status, Wait } from "../../engine/index.js";

const wholeSeconds = (ms: number) => formatDuration(Math.ceil(ms / 1000) * 1000);

/** "09:00:00 UTC", after its date if that is not today's. */
export function formatTime(time: string, now: string): string {
  const date = time.slice(0, 10) === now.slice(0, 10) ? "" : `${time.slice(0, 10)} `;
  return `${date}${time.slice(11, 19)} UTC`;
}

export function describeUntil({ kind, until }: Wait, now: string): string {
  if (until === null) return "";
  const when = `${formatTime(until, now)}, in ${wholeSeconds(Date.parse(until) - Date.parse(now))}`;
  return kind === "gates" ? `At ${when}, it pauses or rolls back.` : `Until ${when}.`;
}

/** Undefined when no driver has judged this stage. What it is doing is left out where a wait says that. */
export function describeDriver({ driver, waits, at }: Status): string | undefined {
  if (!driver) return undefined;
  const age = wholeSeconds(Date.parse(at) - Date.parse(driver.at));
  if (!driver.alive) return `stopped, last heard ${age} ago`;
  return waits.length > 0 ? `running, last heard ${age} ago` : driver.activity;
}
