// What a candidate changes on a node, as far as a test pod is concerned. Pure.
import { HashrollError } from "../../base/errors.js";
import type { NodeHealth } from "../../health/node-health.js";
import { factsOf, kindKey, oldSideFrom, renderOld } from "../../layout/kinds.js";
import { inRoot, TARGET, type NodeFiles } from "../../layout/node-files.js";
import { render, sideFrom } from "../../layout/side.js";
import { filesFor } from "../../presets/changes.js";
import { containerdSettings, isRegistryFile } from "../../presets/containerd/settings.js";
import { PRESET_NAMES, type PresetName } from "../../presets/names.js";
import { nameDigest } from "../../record/configmap.js";
import { sameBytes, type Files } from "../../record/files.js";

export interface NodeChange {
  /** Equal for nodes that get the same files. */
  readonly kind: string;
  /** Whether it changes how images are pulled from this registry. Undefined if it does for none. */
  readonly concerns: ((registry: string) => boolean) | undefined;
}

const SAME_NAMES = Object.fromEntries(PRESET_NAMES.map((name) => [name, name]));

function differing<Value>(
  a: ReadonlyMap<string, Value>,
  b: ReadonlyMap<string, Value>,
  isSame: (x: Value, y: Value) => boolean,
) {
  return [...new Set([...a.keys(), ...b.keys()])].filter((key) => {
    const [x, y] = [a.get(key), b.get(key)];
    return x === undefined || y === undefined || !isSame(x, y);
  });
}

const changedFiles = (old: Files, candidate: Files) => differing(old, candidate, sameBytes);

function registriesConcerned(old: Files, candidate: Files): NodeChange["concerns"] {
  // containerd also reads HOST:PORT from a folder called HOST_PORT_.
  const folders = changedFiles(old, candidate)
    .filter(isRegistryFile)
    .map((path) =>
      path
        .split("/")
        .at(-2)
        ?.replace(/_(\d+)_$/, ":$1"),
    );
  const settings = differing(containerdSettings(old), containerdSettings(candidate), (x, y) => x.value === y.value);
  if (folders.includes("_default") || settings.some((key) => key.includes(".registry."))) return () => true;
  return folders.length > 0 ? (registry) => folders.includes(registry) : undefined;
}

/**
 * Gives undefined for a node on which no preset's root changes. An agent's report says which presets it has. Where the
 * strategy reads no reports (`isBlind`), the files are taken for what they look like.
 */
export function changesBetween(
  old: Files,
  candidate: Files,
  isBlind: boolean,
): (node: NodeHealth) => NodeChange | undefined {
  const [oldSide, newSide] = [oldSideFrom(old), sideFrom(candidate)];
  const byKind = new Map<string, NodeChange | undefined>();
  const byNode = new Map<string, NodeChange | undefined>();

  function workOut({ node, report }: NodeHealth): NodeChange | undefined {
    const [facts, host] = [factsOf(node, report), report?.host];
    const presets = { ...(host?.presets ?? SAME_NAMES), [TARGET]: host?.preset };
    const key = [JSON.stringify(presets), kindKey(newSide, facts), kindKey(oldSide, facts)].join();
    if (byKind.has(key)) return byKind.get(key);
    const sides = [renderOld(oldSide, facts), render(newSide, facts)] as const;
    const filesOfPreset = (name: PresetName, files: NodeFiles): Files =>
      isBlind
        ? filesFor(name, files)
        : new Map(
            Object.entries(presets).flatMap(([root, preset]) => (preset === name ? [...inRoot(root, files)] : [])),
          );
    const both = (name: PresetName) => [filesOfPreset(name, sides[0]), filesOfPreset(name, sides[1])] as const;
    const isChanged = PRESET_NAMES.some((name) => changedFiles(...both(name)).length > 0);
    byKind.set(
      key,
      isChanged ? { kind: nameDigest(key), concerns: registriesConcerned(...both("containerd")) } : undefined,
    );
    return byKind.get(key);
  }

  return (each) => {
    const { name } = each.node;
    if (byNode.has(name) || (!each.report && !isBlind)) return byNode.get(name);
    try {
      byNode.set(name, workOut(each));
    } catch (error) {
      // A template that fails on this node is for its agent to report.
      if (!(error instanceof HashrollError)) throw error;
      byNode.set(name, undefined);
    }
    return byNode.get(name);
  };
}
