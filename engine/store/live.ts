import { scoped } from "../base/clock.js";
import { unavailable } from "../base/errors.js";
import type { ConfigMap } from "../record/configmap.js";
import { formatRef } from "../record/record.js";
import type { Sink } from "./store.js";

/** The latest state of a watched collection. Each change costs the same however large it is. */
export class Live<T> implements Sink<T> {
  items = new Map<string, T>();
  listed = false;
  /** Whether it has been listed, and the watch has not failed since. */
  synced = false;
  error: unknown;
  /** Rises with every change that `matters`, so that what is derived from the items can be cached. */
  version = 0;

  constructor(
    private readonly keyOf: (item: T) => string,
    private readonly onChange: () => void,
    private readonly matters: (before: T, after: T) => boolean = () => true,
    /** Hears of every version of an item, even one that the next replaces before anybody looks. */
    private readonly onItem?: (item: T) => void,
  ) {}

  /** For a watch of one object. */
  get first(): T | undefined {
    return this.items.values().next().value;
  }

  replace(items: T[]): void {
    if (this.onItem) items.forEach(this.onItem);
    const before = this.items;
    this.items = new Map(items.map((item) => [this.keyOf(item), item]));
    const differs = ([key, item]: [string, T]) => {
      const earlier = before.get(key);
      return earlier === undefined || this.matters(earlier, item);
    };
    if (before.size !== this.items.size || [...this.items].some(differs)) this.version++;
    this.listed = this.synced = true;
    this.error = undefined;
    this.onChange();
  }

  put(item: T): void {
    this.onItem?.(item);
    const before = this.items.get(this.keyOf(item));
    this.items.set(this.keyOf(item), item);
    if (before === undefined || this.matters(before, item)) this.version++;
    this.onChange();
  }

  remove(item: T): void {
    this.items.delete(this.keyOf(item));
    this.version++;
    this.onChange();
  }

  trouble(error: unknown): void {
    this.synced = false;
    this.error = error;
    this.onChange();
  }
}

/** Watched ConfigMaps, by namespace/name. */
export function liveConfigMaps(onChange: () => void): Live<ConfigMap> {
  const changed = (a: ConfigMap, b: ConfigMap) => a.metadata.resourceVersion !== b.metadata.resourceVersion;
  return new Live(({ metadata }) => formatRef(metadata), onChange, changed);
}

/** The list that a watch begins with. */
export function listOnce<T>(watch: (sink: Sink<T>, signal: AbortSignal) => Promise<void>, signal?: AbortSignal) {
  const ignore = () => undefined;
  return scoped(
    signal,
    (done) =>
      new Promise<T[]>((resolve, reject) => {
        const stopped = () => reject(unavailable("interrupted", "The read was stopped."));
        watch({ replace: resolve, trouble: reject, put: ignore, remove: ignore }, done).then(stopped, reject);
      }),
  );
}
