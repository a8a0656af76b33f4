// A pod that a driver starts on a node, to see whether the node can start one.

export interface TestPod {
  readonly name: string;
  readonly node: string;
  readonly image: string;
  /**
   * - `self-test`: hashroll's own image, which also checks the pod network and cluster DNS.
   * - `sandbox`: the runtime's pause image, which only runs.
   * - `given`: the user's `--test-image`, which must stay Ready or exit 0.
   */
  readonly program: "self-test" | "sandbox" | "given";
  /** Images that the node holds. Each is resolved at its registry, and never run. */
  readonly pulls: readonly string[];
}

/** The names of checks are words for a verdict. */
export const STARTING = "starting";

/** One check, at one look. */
export interface Sighting {
  readonly check: string;
  /** Empty if it passes. */
  readonly problem: string;
  /** It is `final`, or will be `if-it-lasts` for some seconds, or is `open` since nothing has happened yet. */
  readonly stands: "final" | "if-it-lasts" | "open";
}

/** A pod for which its node has no room is no evidence either way. */
export type TestPodView = { readonly noRoom: string } | { readonly sightings: readonly Sighting[] };

/** The registry of an image, as a Node lists it: with its host in full. */
export const registryOf = (image: string) => image.split("/")[0] ?? "";
