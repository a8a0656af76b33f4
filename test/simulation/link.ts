import { unavailable } from "../../engine/base/errors.js";
import type { ConfigMap } from "../../engine/record/configmap.js";
import { Renewal } from "../../engine/store/renewal.js";
import type { Store } from "../../engine/store/store.js";
import type { Cluster } from "./cluster.js";
import type { Process } from "./process.js";

/** A stale read gives one of this many latest versions of the record. */
export const STALE_VERSIONS = 4;

export interface Line {
  /** Named to the checks as the writer. */
  readonly who: "agent" | "driver" | "person" | "kubectl";
  /** What a person typed. */
  readonly verb?: string;
  cutUntilMs: number;
  /** Streams that were open at this time say nothing more, and never close. */
  stalledAtMs?: number;
  /** When a request or an event on it was last slow, or was refused. */
  troubledAtMs: number;
  recordWrites: number;
  openWatches: number;
  /** Told of each version of a record that it delivers. A stale one comes after a newer one. */
  readonly onRecord?: (configMap: ConfigMap, isStale: boolean) => void;
  /** Told after each write of a record or a Node, before the writer has its answer. */
  readonly onWrite?: () => void;
}

export function newLine(who: Line["who"], more: Partial<Line> = {}): Line {
  return { who, cutUntilMs: 0, troubledAtMs: -Infinity, recordWrites: 0, openWatches: 0, ...more };
}

/** The store as one process sees it: late, twice, out of date, refused, or not at all. */
export function link(cluster: Cluster, process: Process, line: Line): Store {
  const { store, world } = cluster;
  const { time, random } = world;
  const fault = (probability: number) => {
    const strikes = world.faulty && random.chance(probability);
    if (strikes) line.troubledAtMs = time.nowMs;
    return strikes;
  };
  const delayMs = () => random.between(1, fault(0.05) ? 3000 : 40);
  const isCut = () => world.faulty && time.nowMs < line.cutUntilMs;
  const down = () => unavailable("unreachable", "The network is down.");
  // A real client learns the store's time to within a second. An agent's idea of it must not matter at all.
  const skewMs = line.who === "agent" ? random.between(-600_000, 600_000) : random.between(-500, 500);

  const call =
    (work) =>
    async (...args) => {
      await process.clock.sleep(delayMs());
      if (isCut()) throw down();
      const result = await work(...args);
      await process.clock.sleep(delayMs());
      return result;
    };
  const write = (work) =>
    call(async (...args) => {
      cluster.writer = line;
      const result = await work(...args);
      if (args[0].kind !== "ConfigMap" || cluster.recordOf(args[0])) line.onWrite?.();
      if (fault(0.05)) throw unavailable("unknown-outcome", "The answer was lost.");
      return result;
    });
  const update = (configMap) => {
    if (fault(0.05)) throw unavailable("conflict", "Someone else wrote first.");
    return store.update(configMap);
  };
  const earlier = (configMap) => {
    const record = configMap && cluster.recordOf(configMap);
    return record && fault(0.1) ? random.pick(record.versions.slice(-STALE_VERSIONS)) : configMap;
  };
  async function get(ref) {
    const latest = await store.get(ref);
    const given = line.who === "person" ? latest : earlier(latest);
    if (given) line.onRecord?.(given, given !== latest);
    return given;
  }

  /**
   * Events keep their order, and there are no bookmarks. A watch that is cut says so, and begins again with the whole
   * collection. An agent's is also renewed on its real timetable.
   */
  const watch = (subscribe) => async (sink, signal, idle?) => {
    const renewal = line.who === "agent" ? new Renewal(process.clock, { idle }) : undefined;
    line.openWatches++;
    while (!signal.aborted && !process.signal.aborted) {
      const stream = new AbortController();
      const close = () => stream.abort(true);
      let [dueMs, troubled] = [0, false];
      const openedMs = time.nowMs;
      if (renewal?.isRelistDue) renewal.postponeRelist();
      const stopTiming = renewal?.timeStream(close);
      const send = (kind, item, isStale = false) => {
        if (line.stalledAtMs >= openedMs) return;
        dueMs = Math.max(dueMs, time.nowMs + delayMs());
        time.after(dueMs - time.nowMs, () => {
          if (stream.signal.aborted) return;
          renewal?.heard("event");
          if ((troubled = isCut())) {
            close();
            return sink.trouble(down());
          }
          if (kind === "put" && item.kind === "ConfigMap") line.onRecord?.(item, isStale);
          sink[kind](item);
        });
      };
      const put = (item) => {
        if (item.kind === "ConfigMap" && fault(0.2)) {
          const stale = earlier(item);
          send("put", item);
          send("put", stale, true);
        }
        send("put", item);
      };
      for (const each of [signal, process.signal]) each.addEventListener("abort", close);
      await subscribe(
        { replace: (all) => send("replace", all), remove: (item) => send("remove", item), put },
        stream.signal,
      );
      for (const each of [signal, process.signal]) each.removeEventListener("abort", close);
      stopTiming?.();
      if (troubled) await process.clock.sleep(random.between(1000, 10_000), signal);
    }
    line.openWatches--;
  };

  const { nodes, drains, testPods } = store;
  return {
    location: store.location,
    now: () => store.now() + skewMs,
    get: call(get),
    list: call(store.list.bind(store)),
    create: write(store.create.bind(store)),
    update: write(update),
    remove: call(store.remove.bind(store)),
    report: call(store.report.bind(store)),
    reports: call(store.reports.bind(store)),
    putReport: call(store.putReport.bind(store)),
    watch: (ref, ...rest) => watch((...args) => store.watch(ref, ...args))(...rest),
    watchAll: (namespace, label, ...rest) => watch((...args) => store.watchAll(namespace, label, ...args))(...rest),
    watchReports: (ref, ...rest) => watch((...args) => store.watchReports(ref, ...args))(...rest),
    nodes: nodes && {
      list: call(nodes.list),
      get: call(nodes.get),
      assign: write(nodes.assign),
      watch: (sink, signal, name, idle) => watch((...args) => nodes.watch(...args, name))(sink, signal, idle),
      watchHeartbeats: watch(nodes.watchHeartbeats),
    },
    drains: drains && {
      mark: write(drains.mark),
      podsOn: call(drains.podsOn),
      evict: call(drains.evict),
    },
    testPods: testPods && {
      imagesOn: call(testPods.imagesOn),
      start: call(testPods.start),
      look: call(testPods.look),
      remove: call(testPods.remove),
    },
    close() {},
  };
}
