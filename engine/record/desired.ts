// A desired ConfigMap: the files that Git asks of a record. The controller answers in its annotations.
import { filesUnder, nameDigest, type ConfigMap } from "./configmap.js";
import { atTheirPaths } from "./desired-paths.js";
import type { Files } from "./files.js";
import type { Ref } from "./record.js";

/** Its value names the record, in the same namespace. */
export const FEEDS_LABEL = "hashroll.io/feeds";
export const STRATEGY_KEY = "hashroll.strategy.yaml";
/** The annotations that begin so are all that the controller may write on it. */
export const OUTCOME_PREFIX = "status.hashroll.io/";

export function fedRef({ metadata }: ConfigMap): Ref {
  return { namespace: metadata.namespace, name: metadata.labels?.[FEEDS_LABEL] ?? "" };
}

/** Separates the files that go to nodes from those that are for hashroll. */
export function splitConfig(given: Files): { files: Files; strategyFile: Uint8Array | undefined } {
  const files = new Map(atTheirPaths(given));
  const strategyFile = files.get(STRATEGY_KEY);
  files.delete(STRATEGY_KEY);
  return { files, strategyFile };
}

export const readDesired = (desired: ConfigMap) => splitConfig(filesUnder("", desired));

export function annotationsFromGit({ metadata }: ConfigMap): Record<string, string> {
  const annotations = Object.entries(metadata.annotations ?? {});
  return Object.fromEntries(annotations.filter(([key]) => !key.startsWith(OUTCOME_PREFIX)));
}

/** Changes with whatever Git has written, and not with the controller's answer to it. */
export function requestOf(feeds: readonly ConfigMap[]): string {
  const asked = feeds.map((each) => [each.metadata.uid, annotationsFromGit(each), each.data, each.binaryData]);
  return nameDigest(JSON.stringify(asked));
}
