// Settings that one release of the kubelet does not take, and that an older or a newer one may.
import type { Release } from "./releases.js";
import type { Setting } from "./settings.js";
import { nearest } from "./suggest.js";

export interface VersionProblem {
  readonly code: string;
  readonly message: string;
  /** The kubelets that may take it, to follow "If your kubelets are". */
  readonly takenBy: string;
  /** Only its own path lets it through. A blanket `--allow-field featureGates` was not given with this in mind. */
  readonly needsOwnPath: boolean;
  /** The nodes' kubelets may know better than the tables, so each node decides. */
  readonly isForNodes?: boolean;
}

const POLICY_OPTIONS = new Map([
  [
    "cpuManagerPolicyOptions",
    [
      "full-pcpus-only",
      "distribute-cpus-across-numa",
      "distribute-cpus-across-cores",
      "align-by-socket",
      "strict-cpu-reservation",
      "prefer-align-cpus-by-uncorecache",
    ],
  ],
  ["topologyManagerPolicyOptions", ["prefer-closest-numa-nodes", "max-allowable-numa-nodes"]],
]);

function didYouMean(name: string, names: readonly string[]): string {
  const guess = nearest(name, names);
  return guess === undefined ? "" : ` Did you mean ${guess}?`;
}

function gateProblem({ key, value }: Setting, name: string, release: Release): VersionProblem | undefined {
  const gate = release.gates.get(name);
  if (!gate) {
    const hint = didYouMean(name, [...release.gates.keys()]);
    const message = `${key} is no gate of kubelet ${release.name}, which stops at a gate that it does not know.${hint}`;
    const isForNodes = hint === "" && !release.isCertain;
    const words = isForNodes
      ? `${key} is no gate that hashroll knows. A node whose kubelet lacks it will refuse it.`
      : message;
    return {
      code: "unknown-gate",
      message: words,
      takenBy: "of a version that has it",
      needsOwnPath: false,
      isForNodes,
    };
  }
  if (!gate.locked || value === gate.byDefault) return undefined;
  const message = `${key} is locked to ${String(gate.byDefault)} in kubelet ${release.name}, which stops at any other value.`;
  return { code: "locked-gate", message, takenBy: "older", needsOwnPath: true };
}

export function versionProblem(setting: Setting, release: Release): VersionProblem | undefined {
  const { key, path, value } = setting;
  const [field = "", name] = path;
  const comesIn = release.comesIn(field);
  if (comesIn !== undefined) {
    const message = `${field} came with kubelet ${comesIn}, and kubelet ${release.name} ignores it.`;
    return { code: "unknown-key", message, takenBy: "newer", needsOwnPath: false };
  }
  if (name === undefined || value === null) return undefined;
  if (field === "featureGates") return gateProblem(setting, name, release);

  const options = POLICY_OPTIONS.get(field);
  if (!options || options.includes(name)) return undefined;
  const message = `${key} is no option of kubelet ${release.name}, which stops at it.${didYouMean(name, options)}`;
  return { code: "unknown-option", message, takenBy: "newer and have it", needsOwnPath: true };
}
