import { watch, type FSWatcher } from "node:fs";
import { Wakeup } from "../../base/clock.js";
import { systemClock } from "./clock.js";

/** An editor's save is several events, and the file may be half written at the first. */
const SETTLE_MS = 15;

/**
 * Calls `look` at once, soon after each change with the names that changed, and every `pollMs` with none. Polling
 * covers what notifications miss: a network file system, and a directory that appears later or is replaced.
 */
export async function watchDirectory(
  path: string,
  pollMs: number,
  signal: AbortSignal,
  look: (changed?: ReadonlySet<string>) => Promise<void>,
): Promise<void> {
  const wakeup = new Wakeup();
  let changed = new Set<string>();
  let watcher: FSWatcher | undefined;
  let pollAtMs = 0;
  const noticed = (_: string, name: string | null) => {
    if (name === null) pollAtMs = 0;
    else changed.add(name);
    wakeup.notify();
  };

  while (!signal.aborted) {
    const names = changed;
    changed = new Set();
    if (systemClock.elapsedMs() < pollAtMs) await look(names);
    else {
      const last = watcher;
      try {
        watcher = watch(path, noticed).on("error", () => undefined);
      } catch {
        watcher = undefined;
      }
      last?.close();
      pollAtMs = systemClock.elapsedMs() + (watcher ? pollMs : Math.min(pollMs, 250));
      await look();
    }
    await wakeup.wait(systemClock, pollAtMs - systemClock.elapsedMs(), signal);
    await systemClock.sleep(SETTLE_MS, signal);
  }
  watcher?.close();
}
