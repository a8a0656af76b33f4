// Sends every event of every record, whoever wrote it. The history is the queue: an event is stored in the same write
// as its change, and a bookmark moves past it once the receiver has it. Dying between those two sends it twice.
import { messageOf } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { sayOnce } from "../base/say-once.js";
import { decodeRecord } from "../record/codec.js";
import { KIND_LABEL, type ConfigMap } from "../record/configmap.js";
import { failureIn } from "../record/failure.js";
import { shortRevision } from "../record/files.js";
import { formatRef, type RolloutEvent, type RolloutRecord } from "../record/record.js";
import { formatPercent, percentOf } from "../record/share.js";
import { failuresIn, historyRef, readEvents } from "../store/history.js";
import type { Target } from "../store/target.js";
import { eventsAfter, readBookmark, writeBookmark, type Bookmark } from "./bookmark.js";
import { announcementId, type Announcement, type Delivery } from "./delivery.js";
import { noticeOf } from "./notice.js";
import { supervise, type Job, type SupervisorParts } from "./supervise.js";

export interface AnnouncerParts extends SupervisorParts {
  readonly delivery: Delivery;
}

/** How far back it begins with a record that it has never announced. */
const FIRST_LOOK_MS = 24 * 3_600_000;

/** A driver names them in the event. A person's rollback does not wait to learn them, so they are looked up. */
async function failedNodesOf({ store, ref }: Target, { failed, attempt }: RolloutEvent): Promise<readonly string[]> {
  if (failed || attempt === undefined) return failed ?? [];
  const [history, reports] = await Promise.all([store.get(historyRef(ref)), store.reports(ref).catch(() => [])]);
  const failures = [...failuresIn(history), ...reports.flatMap((report) => failureIn(report) ?? [])];
  const names = failures.filter((failure) => failure.attempt === attempt).map(({ node }) => node);
  return [...new Set(names)].slice(0, LIMITS.failuresPerAttempt);
}

async function eventAnnouncement(target: Target, event: RolloutEvent): Promise<Announcement> {
  const { ref } = target;
  const { seq, at, by, forced } = event;
  const id = announcementId(formatRef(ref), seq, at);
  return { ...noticeOf(ref, event), about: ref, id, at, by, forced, failedNodes: await failedNodesOf(target, event) };
}

/** Names a percentage that was set by hand. That logs no event, yet it is how a rollback is done without hashroll. */
function patchOf(record: RolloutRecord): string | undefined {
  return record.holds.patch && `${record.cutoff} in attempt ${record.meta.attempt}`;
}

function patchAnnouncement(
  { store, ref }: Target,
  configMap: ConfigMap,
  { meta, cutoff }: RolloutRecord,
): Announcement {
  const revision = shortRevision(meta.new?.revision ?? "");
  return {
    level: "warn",
    event: "patched",
    message: `The percentage of ${revision} was set by hand, to ${formatPercent(cutoff)}.`,
    about: ref,
    revision,
    percent: percentOf(cutoff),
    id: announcementId(formatRef(ref), configMap.metadata.resourceVersion),
    at: new Date(store.now()).toISOString(),
    by: null,
    failedNodes: [],
  };
}

/** Announces one record, in order. */
class Announcer {
  private bookmark: Bookmark | undefined;
  private readonly warn;

  constructor(
    private readonly target: Target,
    private readonly parts: AnnouncerParts,
  ) {
    this.warn = sayOnce((message) => parts.notify({ level: "warn", event: "trouble", message, about: target.ref }));
  }

  async catchUp(configMap: ConfigMap, record: RolloutRecord): Promise<void> {
    const { target } = this;
    const { delivery, signal } = this.parts;
    this.bookmark ??= await readBookmark(target);
    const bookmark =
      this.bookmark ?? (await this.mark({ at: new Date(target.store.now() - FIRST_LOOK_MS).toISOString() }));

    for (const event of eventsAfter(bookmark, await readEvents(target, record))) {
      if (!(await delivery.deliver(await eventAnnouncement(target, event), signal))) return;
      await this.mark({ ...this.bookmark, seq: event.seq, at: event.at });
    }

    const patch = patchOf(record);
    if (patch === this.bookmark?.patch) return;
    if (patch !== undefined && !(await delivery.deliver(patchAnnouncement(target, configMap, record), signal))) return;
    await this.mark({ ...(this.bookmark ?? bookmark), patch });
  }

  /** A bookmark that cannot be stored only makes the next leader repeat some events, so it stops nothing. */
  private async mark(bookmark: Bookmark): Promise<Bookmark> {
    this.bookmark = bookmark;
    await writeBookmark(this.target, bookmark).then(
      () => this.warn(undefined),
      (error: unknown) => this.warn(`Cannot store which events have been sent: ${messageOf(error)}`),
    );
    return bookmark;
  }
}

/** Resolves when the signal aborts. */
export function announce(parts: AnnouncerParts): Promise<void> {
  const { store, clock } = parts;
  let announcers = new Map<string, Announcer>();
  return supervise(parts, `${KIND_LABEL}=record`, (configMaps) => {
    const [known, jobs] = [announcers, new Map<string, Job>()];
    announcers = new Map();
    for (const configMap of configMaps) {
      const { record } = decodeRecord(configMap);
      if (!record) continue;
      const { namespace, name } = configMap.metadata;
      const key = formatRef(configMap.metadata);
      const announcer = known.get(key) ?? new Announcer({ store, clock, ref: { namespace, name }, actor: "" }, parts);
      announcers.set(key, announcer);
      // A slice changes the record, and is no news.
      const version = JSON.stringify([record.meta.events.at(-1), patchOf(record)]);
      jobs.set(key, { configMap, version, run: () => announcer.catchUp(configMap, record) });
    }
    return jobs;
  });
}
