import type { Files } from "../../record/files.js";
import { ALL_FIELDS } from "./releases.js";
import { fieldOf, isMapping, isStruct, parseGoDuration, type FieldType } from "./types.js";
import { parseKubeletYaml } from "./yaml.js";

/** One value that a drop-in sets: a scalar, a whole list, an empty map, or null, which resets a field. */
export interface Setting {
  file: string;
  /** Names as the field list spells them, where it has them. */
  path: readonly string[];
  /** `path`, dotted. */
  key: string;
  /** `key` as the file spells it. */
  written: string;
  value: unknown;
  /** Undefined for a key that is not in the field list. */
  type: FieldType | undefined;
  /** How many names of `path` are in the field list. */
  known: number;
  /** Whether the last name is a free key of a map, such as a feature gate. */
  inMap: boolean;
}

/** Fields in which a kubelet cannot tell 0, "0s" or "" from no value. kubeadm writes many of them that way. */
const ZERO_MEANS_DEFAULT = new Set(
  `address authentication.webhook.cacheTTL authorization.mode authorization.webhook.cacheAuthorizedTTL
  authorization.webhook.cacheUnauthorizedTTL cgroupDriver cgroupRoot configMapAndSecretChangeDetectionStrategy
  containerLogMaxSize containerRuntimeEndpoint contentType cpuManagerPolicy cpuManagerReconcilePeriod eventBurst
  evictionPressureTransitionPeriod fileCheckFrequency hairpinMode healthzBindAddress httpCheckFrequency
  imageMinimumGCAge imagePullCredentialsVerificationPolicy kubeAPIBurst logging.flushFrequency logging.format
  maxOpenFiles maxPods memoryManagerPolicy memoryReservationPolicy nodeLeaseDurationSeconds nodeStatusReportFrequency
  nodeStatusUpdateFrequency podLogsDir port registryBurst runtimeRequestTimeout streamingConnectionIdleTimeout
  syncFrequency tlsCertFile tlsPrivateKeyFile topologyManagerPolicy topologyManagerScope volumePluginDir
  volumeStatsAggPeriod`.split(/\s+/),
);

/** Whether a setting asks for the kubelet's default, whatever that is, instead of for a value. */
export function asksForDefault({ key, value, type, inMap }: Setting): boolean {
  if (value === null) return !inMap;
  if (!ZERO_MEANS_DEFAULT.has(key)) return false;
  return type === "string" ? value === "" : value === 0 || parseGoDuration(value) === 0;
}

/** Files in the order that a kubelet merges them. */
export function inMergeOrder(files: Files): [string, Uint8Array][] {
  // It walks each folder whole as it comes to it, so "a/z.conf" is before "a.conf".
  const depthFirst = (path: string) => path.replaceAll("/", "\0");
  return [...files].sort(([a], [b]) => (depthFirst(a) < depthFirst(b) ? -1 : 1));
}

/** What every document of a file sets, although a kubelet reads only the first. Throws `unparsable`. */
export function settingsInFile([file, bytes]: [string, Uint8Array]): Setting[] {
  return parseKubeletYaml(bytes, file).flatMap((document) => settingsOf(file, document));
}

/** What a kubelet loads from a file, which is its first document. Nothing, if it does not parse here. */
export function loadedSettings([file, bytes]: [string, Uint8Array]): Setting[] {
  try {
    return settingsOf(file, parseKubeletYaml(bytes, file)[0]);
  } catch {
    return [];
  }
}

export function settingsOf(file: string, document: unknown): Setting[] {
  if (!isMapping(document)) return [];
  const root = { file, path: [], key: "", written: "", value: document, type: ALL_FIELDS, known: 0, inMap: false };
  return leavesOf(root).filter(({ key }) => key !== "" && key !== "apiVersion" && key !== "kind");
}

function leavesOf(parent: Setting): Setting[] {
  const { value, type } = parent;
  if (!isMapping(value) || Object.keys(value).length === 0 || (type !== undefined && !isStruct(type))) return [parent];
  return Object.entries(value).flatMap(([written, child]) => {
    const field = type && fieldOf(type, written);
    const name = field?.name ?? written;
    return leavesOf({
      file: parent.file,
      path: [...parent.path, name],
      key: parent.key ? `${parent.key}.${name}` : name,
      written: parent.written ? `${parent.written}.${written}` : written,
      value: child,
      type: field?.type,
      known: parent.known + (field ? 1 : 0),
      inMap: type?.["*"] !== undefined,
    });
  });
}

/** What the items of a list set, with keys such as `registerWithTaints[0].effect`. */
export function itemsOf(list: Setting): Setting[] {
  if (!Array.isArray(list.value) || !Array.isArray(list.type)) return [];
  const [type] = list.type;
  return list.value.flatMap((value: unknown, index) =>
    leavesOf({ ...list, key: `${list.key}[${index}]`, written: `${list.written}[${index}]`, value, type }),
  );
}

type Tree = Map<string, Tree | Setting>;

/** What is left when settings are applied in order, as JSON merge patches: maps merge, and all else is replaced. */
export function mergeSettings(settings: readonly Setting[]): Setting[] {
  const root: Tree = new Map();
  for (const setting of settings) {
    let tree = root;
    for (const [index, name] of setting.path.entries()) {
      const present = tree.get(name);
      if (index < setting.path.length - 1) {
        const subtree: Tree = present instanceof Map ? present : new Map<string, Setting>();
        tree.set(name, subtree);
        tree = subtree;
      } else if (!(present instanceof Map && isMapping(setting.value))) {
        tree.set(name, setting);
      }
    }
  }
  const flatten = (tree: Tree): Setting[] =>
    [...tree.values()].flatMap((node) => (node instanceof Map ? flatten(node) : [node]));
  return flatten(root);
}
