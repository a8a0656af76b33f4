// A kubelet's main file, drop-ins and flags as layers, and a drop-in made of what they come to.
import { dump } from "js-yaml";
import { NO_FILES, type Files } from "../../record/files.js";
import { MASKED, OWN_VALUE, type Layer } from "../../record/inventory.js";
import { treeOf } from "../layers.js";
import type { Inventorying } from "../preset.js";
import { KUBELET_FIELDS } from "./fields.js";
import { mapIn } from "./headroom.js";
import { FLAG_NAMES, flagFor, mergeConfig, type Flags } from "./launch.js";
import { riskOf } from "./risks.js";
import { asksForDefault, inMergeOrder, loadedSettings, settingsOf, type Setting } from "./settings.js";
import { isMapping, isStruct } from "./types.js";

/** What a kubelet has where nothing sets these, for the fields that people tune most. */
export const DEFAULTS = {
  maxPods: 110,
  podPidsLimit: -1,
  registryPullQPS: 5,
  registryBurst: 10,
  eventRecordQPS: 50,
  eventBurst: 100,
  kubeAPIQPS: 50,
  kubeAPIBurst: 100,
  imageGCHighThresholdPercent: 85,
  imageGCLowThresholdPercent: 80,
  containerLogMaxSize: "10Mi",
  containerLogMaxFiles: 5,
  cpuManagerPolicy: "none",
  memoryManagerPolicy: "None",
  topologyManagerPolicy: "none",
  cpuCFSQuota: true,
  maxOpenFiles: 1_000_000,
};

const namesTheNode = (key: string, value: unknown) =>
  /^(providerID|podCIDR)$/.test(key) ||
  (/^(address|healthzBindAddress)$/.test(key) && !["0.0.0.0", "127.0.0.1", "::", "::1"].includes(String(value)));

function layerOf(source: string, kind: Layer["kind"], settings: readonly Setting[]): Layer {
  const valueOf = (setting: Setting) => {
    if (asksForDefault(setting)) return null;
    if (namesTheNode(setting.key, setting.value)) return OWN_VALUE;
    // Text in a field that this release does not know could be anything.
    const isUnknown = setting.type === undefined && !["number", "boolean"].includes(typeof setting.value);
    return isUnknown ? MASKED : setting.value;
  };
  const said = settings.filter((each) => !isMapping(each.value) && !(kind === "base" && asksForDefault(each)));
  return { source, kind, settings: said.map((setting) => [[...setting.path], valueOf(setting)]) };
}

function dropInLayers(files: Files): Layer[] {
  const dropIns = inMergeOrder(files).filter(([name]) => name.endsWith(".conf"));
  return dropIns.map((file) => layerOf(file[0], "file", loadedSettings(file)));
}

/** Only flags that stand for a field. Others may hold anything. */
function flagLayers(flags: Flags): Layer[] {
  const fields = Object.entries(KUBELET_FIELDS).filter(([, type]) => !isStruct(type) || type["*"]);
  return [...new Set([...fields.map(([name]) => name), ...Object.keys(FLAG_NAMES)])].flatMap((key) => {
    const [flag, type] = [flagFor(key, flags), KUBELET_FIELDS[key]];
    if (flag === undefined) return [];
    const text = flags.get(flag) ?? "";
    const asList = Array.isArray(type) ? text.split(",") : text;
    const value = isStruct(type) ? Object.fromEntries(mapIn({ flags, settings: [] }, key)) : asList;
    const layer = layerOf(`--${flag}`, "flag", settingsOf(flag, treeOf([{ path: key.split("."), value }])));
    // A flag replaces its whole map, except for the feature gates.
    if (isStruct(type) && key !== "featureGates") layer.settings.unshift([[key], null]);
    return layer;
  });
}

export function layersOfLaunch(main: Files, dropIns: Files, flags: Flags): Layer[] {
  const base = mergeConfig(main, NO_FILES);
  const from = (source: string) => base.filter(({ file }) => file === source);
  const sources = [...new Set(base.map(({ file }) => file))];
  return [...sources.map((each) => layerOf(each, "base", from(each))), ...dropInLayers(dropIns), ...flagLayers(flags)];
}

export const kubeletInventory: Omit<Inventorying, "onNode"> = {
  defaults: DEFAULTS,
  layersOf: dropInLayers,
  isRisky: (setting) => settingsOf("", treeOf([setting])).some((each) => riskOf(each) !== undefined),
  fileOf: (settings) => [
    "50-kubelet.conf",
    dump({ apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration", ...treeOf(settings) }),
  ],
};
