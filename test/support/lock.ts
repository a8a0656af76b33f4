import { readlinkSync, rmSync, symlinkSync } from "node:fs";

/**
 * Keeps test files that need one thing at once from all making it. Blocks until the lock is free, and returns the
 * function that frees it again. The lock is a link that names its owner's process id, so a dead owner holds up nobody.
 */
export function takeLock(lock: string, timeoutMs: number): () => void {
  const release = () => rmSync(lock, { force: true });
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      symlinkSync(String(process.pid), lock);
      return release;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
    if (!ownerLives(lock) || Date.now() > deadline) release();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 250);
  }
}

function ownerLives(lock: string): boolean {
  try {
    return process.kill(Number(readlinkSync(lock)), 0);
  } catch {
    return false;
  }
}
