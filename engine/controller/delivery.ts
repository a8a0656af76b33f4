// Getting announcements to a receiver that may be slow, down or gone. No rollout ever waits for any of this.
import { keepTrying, Wakeup, type Clock } from "../base/clock.js";
import { hasCode, messageOf } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { sayOnce } from "../base/say-once.js";
import { nameDigest } from "../record/configmap.js";
import { formatRef, type Ref } from "../record/record.js";
import type { Notice } from "./notice.js";

/** A notice about a ConfigMap, as a receiver gets it. */
export interface Announcement extends Notice {
  readonly about: Ref;
  /** The same each time that it is sent. */
  readonly id: string;
  readonly at: string;
  /** Null where nobody knows, as for a percentage that was patched in. */
  readonly by: string | null;
  readonly forced?: boolean | undefined;
  readonly failedNodes: readonly string[];
}

/** The code of an error which says that the receiver will never take this announcement, though it may take the next. */
export const UNACCEPTABLE = "unacceptable";

export type Send = (announcement: Announcement, signal: AbortSignal) => Promise<void>;

export const announcementId = (...facts: unknown[]) => nameDigest(JSON.stringify(facts));

/** A refusal or a trouble with a ConfigMap. Every other notice about one is announced from its history. */
export function complaintOf(notice: Notice, nowMs: number): Announcement | undefined {
  const { about, event, message } = notice;
  if (!about || !["refused", "trouble"].includes(event)) return undefined;
  const at = new Date(nowMs).toISOString();
  return { ...notice, about, id: announcementId(formatRef(about), message, at), at, by: "controller", failedNodes: [] };
}

export class Delivery {
  private readonly failing = new Set<Announcement>();
  private readonly queue: Announcement[] = [];
  private readonly wakeup = new Wakeup();

  constructor(
    private readonly send: Send,
    private readonly clock: Clock,
    private readonly onTrouble: (message: string) => void,
  ) {}

  /** Whether anything is waiting to be tried again. */
  get isFailing(): boolean {
    return this.failing.size > 0;
  }

  /** Tries until the receiver has taken it, or refused it for good. False if the signal aborted first. */
  async deliver(announcement: Announcement, signal: AbortSignal): Promise<boolean> {
    const warn = sayOnce(this.onTrouble);
    const dropIfRefused = (error: unknown) => {
      if (!hasCode(error, UNACCEPTABLE)) throw error;
      warn(`The ${announcement.event} notice ${announcement.id} was dropped: ${messageOf(error)}`);
    };
    const send = () => this.send(announcement, signal).catch(dropIfRefused);
    const isOver = await keepTrying(this.clock, signal, send, (error) => {
      this.failing.add(announcement);
      warn(`A notice was not delivered, and will be tried again: ${messageOf(error)}`);
    });
    this.failing.delete(announcement);
    return isOver;
  }

  /** For a complaint, which no history holds. A restart loses the queue, but the next leader meets the same cause. */
  enqueue(announcement: Announcement): void {
    if (this.queue.push(announcement) > LIMITS.queuedNotices) this.queue.shift();
    this.wakeup.notify();
  }

  /** Delivers the queue in order, until the signal aborts. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const next = this.queue.shift();
      await (next ? this.deliver(next, signal) : this.wakeup.wait(this.clock, 60_000, signal));
    }
  }
}
