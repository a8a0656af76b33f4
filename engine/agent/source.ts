import { scoped } from "../base/clock.js";
import type { Contents } from "../record/configmap.js";
import { quote } from "../base/text.js";
import { groupOf } from "../fleet/group.js";
import { GROUP_KEY, type FleetNode } from "../fleet/node.js";
import type { Files } from "../record/files.js";
import { formatRef, type Reason, type Ref, type Seal } from "../record/record.js";
import { fetchRevision } from "../store/archive.js";
import type { NodeSource, Sink, Store } from "../store/store.js";
import { AFTER_MOVE_MS, mayHearLate, type Idling } from "./idling.js";

/** A record as a node last saw it, or why the node does not know which record is its own. */
export type Snapshot =
  { readonly ref: Ref; readonly contents: Contents | undefined } | { readonly ref?: never; readonly problem: Reason };

export interface Watcher {
  see(snapshot: Snapshot): void;
  /** What was last seen may be out of date until the next `see`. */
  trouble(error: unknown): void;
}

/** Where a node reads its record. */
export interface Source {
  read(): Promise<Snapshot>;
  /** Resolves when the signal aborts. */
  watch(watcher: Watcher, signal: AbortSignal): Promise<void>;
  /** A side held by reference, verified. Absent where references cannot be followed. */
  readonly fetch?: (namespace: string, seal: Seal) => Promise<Files | undefined>;
  /** How long a change of the record may take to show here when nothing is wrong. */
  readonly lagMs?: number;
}

/** A sink for a collection of at most one. */
function single<T>(see: (item: T | undefined) => void, trouble: (error: unknown) => void): Sink<T> {
  return { replace: ([item]) => see(item), put: see, remove: () => see(undefined), trouble };
}

export function recordSource(store: Store, ref: Ref, idling?: Idling): Source {
  return {
    read: async () => ({ ref, contents: await store.get(ref) }),
    watch(watcher, signal) {
      let seen: Contents | undefined;
      const sink = single<Contents>(
        (contents) => watcher.see({ ref, contents: (seen = contents) }),
        (error) => watcher.trouble(error),
      );
      return store.watch(ref, sink, signal, idling && { ...idling, isIdle: () => mayHearLate(seen, idling.node) });
    },
    fetch: (namespace, seal) => fetchRevision(store, namespace, seal),
  };
}

function pointerOf(name: string, node: FleetNode | undefined): Ref | { problem: Reason } {
  if (!node)
    return {
      problem: {
        code: "no-node",
        message: `There is no Node ${name}, so its group is not known. Pass --name to follow one record.`,
      },
    };
  const message = `The Node's ${GROUP_KEY} is ${quote(node.follows ?? node.labels[GROUP_KEY] ?? "")}, which names no record.`;
  return groupOf(node) ?? { problem: { code: "bad-group", message } };
}

/**
 * Follows whichever record the Node points to, live. A Node that cannot be read never means the default group.
 * `first` is for a single read on a node whose kubelet has yet to register it.
 */
export function groupSource(store: Store, nodes: NodeSource, name: string, first?: Ref, idling?: Idling): Source {
  return {
    fetch: (namespace, seal) => fetchRevision(store, namespace, seal),
    async read() {
      const node = await nodes.get(name);
      const pointer = !node && first ? first : pointerOf(name, node);
      return "problem" in pointer ? pointer : recordSource(store, pointer).read();
    },
    watch: (watcher, outer) =>
      scoped(outer, async (signal) => {
        let following: { key: string; stop: AbortController } | undefined;
        let movedAtMs = -Infinity;
        signal.addEventListener("abort", () => following?.stop.abort());
        const seeNode = (node: FleetNode | undefined) => {
          const pointer = pointerOf(name, node);
          const key = "problem" in pointer ? pointer.problem.message : formatRef(pointer);
          if (key === following?.key) return;
          if (following && idling) movedAtMs = idling.clock.elapsedMs();
          following?.stop.abort();
          following = { key, stop: new AbortController() };
          if ("problem" in pointer) watcher.see(pointer);
          else void recordSource(store, pointer, idling).watch(watcher, following.stop.signal);
        };
        // Once a record is being followed, its own watch says whether the server can be reached.
        const trouble = (error: unknown) => {
          if (!following) watcher.trouble(error);
        };
        // Nodes change all the time, so a server that sends bookmarks at all sends them here, and silence shows.
        const idle = idling && {
          renewMs: idling.relistMs ?? Infinity,
          relistMs: idling.relistMs,
          isIdle: () => idling.clock.elapsedMs() - movedAtMs > AFTER_MOVE_MS,
        };
        await nodes.watch(single(seeNode, trouble), signal, name, idle);
      }),
  };
}
