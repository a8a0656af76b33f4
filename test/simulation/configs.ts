import { DISRUPTIONS, type Disruption } from "../../engine/record/disruption.js";
import { LAYOUT_FILE } from "../../engine/record/features.js";
import type { Files } from "../../engine/record/files.js";
import type { Random } from "./random.js";
import type { Shape } from "./shape.js";
import type { World } from "./world.js";

/** How a config treats a node. */
export const NATURES = [
  ...(["good", "good", "good", "good", "good"] as const),
  "invalid",
  "unloadable",
  "broken",
  /** It breaks after a while, on every other node, or for four seconds in every six. */
  "late",
  "some",
  "flapping",
  /** After it the service refuses every reload for a while. */
  "wedging",
  /** It kills the machine, whose Node is then deleted. */
  "deadly",
] as const;
export type Nature = (typeof NATURES)[number];

/** In a world with roots, a second service has this one. */
export const ROOT = "second";

/** A file that every node has of its own, and that some configs hold an equal copy of. */
export const STOCK = ["main", Buffer.from("stock")] as const;
/** In a world with templates, this file ends with the value of this label. */
export const TEMPLATE = "t";
export const POOL_LABEL = "pool";

/** Files that each name their config, so that a mix of two configs is a revision that nobody made. */
export function configOf(text: string, names: readonly string[], shape: Shape): Files {
  const files = new Map(names.map((name) => [name, name === STOCK[0] ? STOCK[1] : Buffer.from(text)]));
  const entries = [];
  if (shape.hasTemplates) {
    files.set(TEMPLATE, Buffer.from(`${text} \${{ node.labels["${POOL_LABEL}"] }}`));
    entries.push({ match: TEMPLATE, template: true });
  }
  if (shape.declaresDrains) entries.push({ match: "a", disruption: disruptionOf(files) });
  const layout = { roots: shape.hasRoots ? [ROOT] : undefined, files: entries.length > 0 ? entries : undefined };
  return hasLayouts(shape) ? files.set(LAYOUT_FILE, Buffer.from(JSON.stringify(layout))) : files;
}

export const hasLayouts = (shape: Shape) => shape.hasRoots || shape.hasTemplates || shape.declaresDrains;

/** What it takes to go to a config or to leave it. The number in its text says, and a node's own files take nothing. */
export function disruptionOf(files: Files): Disruption {
  return DISRUPTIONS[Number(String(files.get("a")).split(" ")[1]) % 3] ?? "restart";
}

export function newConfig(world: World, nature: Nature): Files {
  const { random, shape } = world;
  const names = ["a", shape.hasRoots ? `${ROOT}/b` : "b"];
  if (random.chance(0.6)) names.push(random.pick(["c", "d", STOCK[0]]));
  // A "podless" config leaves its service well. Only a test pod shows that no pod starts.
  const text = shape.hasTestPods && ["late", "some", "flapping"].includes(nature) ? "podless" : nature;
  return world.publish(configOf(`${text} ${random.between(0, 1e9)}`, names, shape));
}

/** What is in a target before an agent comes: the stock file, and at times one that some configs replace. */
export function ownFiles(random: Random): Map<string, Uint8Array> {
  const own = new Map<string, Uint8Array>([STOCK]);
  return random.chance(0.5) ? own.set("c", Buffer.from(`own ${random.between(0, 1e9)}`)) : own;
}

export function natureOf(files: Files): string {
  return String(files.get("a") ?? "none").split(" ")[0];
}

export const describeConfig = (files: Files) => [...files].map(([name, bytes]) => `${name}: ${bytes}`).join(", ");
