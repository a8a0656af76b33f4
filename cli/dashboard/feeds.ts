import { formatRef, messageOf } from "../../engine/format.js";
import { list, type Listed, type Ref, type Target } from "../../engine/index.js";
import { Wakeup } from "../../engine/base/clock.js";
import { KIND_LABEL } from "../../engine/record/configmap.js";
import { NodeWatch } from "../../engine/health/fleet-cache.js";
import { parseRef } from "../../engine/fleet/group.js";
import { liveConfigMaps } from "../../engine/store/live.js";
import { BoardCache } from "./board-cache.js";
import { followRecord } from "./follow-record.js";

/** A hand-written record has no label to watch for, so the list is also read on a timer. */
const RELIST_MS = 30_000;
const LIST_GAP_MS = 1000;
/** A record stays watched this long after its last page has gone, so that coming back to it is instant. */
const LINGER_MS = 60_000;

export interface FeedOptions {
  readonly allNamespaces: boolean;
  /** The flags that make a command reach a record. */
  readonly flagsFor: (ref: Ref) => string;
  readonly signal: AbortSignal;
}

interface Feed {
  readonly cache: BoardCache;
  readonly stop: AbortController;
  holders: number;
}

interface Held {
  readonly cache: BoardCache;
  readonly release: () => void;
}

function refusal(shown: string, trouble: string): Held {
  const cache = new BoardCache();
  cache.post({ shown, trouble });
  return { cache, release: () => undefined };
}

/** The watches behind every open page: one of the Nodes, one of the list, and one for each record on show. */
export class Feeds {
  readonly common = new BoardCache();
  private readonly nodeWatch = new NodeWatch();
  private readonly feeds = new Map<string, Feed>();

  constructor(
    private readonly target: Target,
    private readonly options: FeedOptions,
  ) {}

  async run(): Promise<void> {
    const { store, ref } = this.target;
    this.common.post({ location: store.location });
    this.hold(ref);
    await Promise.all([this.nodeWatch.watch(store, this.options.signal), this.followList()]);
    for (const { stop } of this.feeds.values()) stop.abort();
  }

  /** For a page that asks for namespace/name, or with "" for the record named on the command line. */
  join(asked: string): Held {
    const { store, ref: named } = this.target;
    if (asked === "") return this.hold(named);
    const ref = parseRef(asked);
    if (!ref) return refusal(asked, "That is not the namespace/name of a record.");
    // A directory has no namespaces to keep apart.
    if (store.nodes && !this.options.allNamespaces && ref.namespace !== named.namespace)
      return refusal(asked, `This dashboard shows only ${named.namespace}. Next: rollout dashboard --all-namespaces`);
    return this.hold(ref);
  }

  private hold(ref: Ref): Held {
    const key = formatRef(ref);
    const feed = this.feeds.get(key) ?? this.open(ref);
    feed.holders++;
    const drop = () => {
      if (--feed.holders > 0) return;
      feed.stop.abort();
      this.feeds.delete(key);
    };
    const release = () => {
      if (feed.cache.json.has("status")) setTimeout(drop, LINGER_MS).unref();
      else drop();
    };
    return { cache: feed.cache, release };
  }

  private open(ref: Ref): Feed {
    const feed = { cache: new BoardCache(), stop: new AbortController(), holders: 0 };
    this.feeds.set(formatRef(ref), feed);
    feed.cache.post({ shown: formatRef(ref), flags: this.options.flagsFor(ref) });
    void followRecord({ ...this.target, ref }, feed.cache, { signal: feed.stop.signal, nodeWatch: this.nodeWatch });
    return feed;
  }

  private async followList(): Promise<void> {
    const { store, ref, clock } = this.target;
    const { allNamespaces, signal } = this.options;
    const namespace = allNamespaces ? undefined : ref.namespace;
    const wakeup = new Wakeup();
    const changes = liveConfigMaps(wakeup.notify);
    void store.watchAll(namespace, `${KIND_LABEL}=record`, changes, signal);
    let items: Listed[] = [];
    for (; !signal.aborted; await wakeup.wait(clock, RELIST_MS, signal)) {
      try {
        items = await list(store, namespace);
        this.common.post({ records: { items, problem: null } });
      } catch (error) {
        this.common.post({ records: { items, problem: messageOf(error) } });
      }
      await clock.sleep(LIST_GAP_MS, signal);
    }
  }
}
