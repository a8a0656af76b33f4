import { decodeText, plural } from "../base/text.js";
import { badInput } from "../base/errors.js";
import type { Files } from "../record/files.js";
import { findCredentials } from "./credentials.js";
import type { Finding } from "./finding.js";
import { lintKubelet, type KubeletLintOptions } from "./kubelet/lint.js";
import { isKubeletConfiguration } from "./kubelet/yaml.js";

export interface LintOptions extends KubeletLintOptions {
  /** Every file must be a kubelet drop-in. Without it, only those whose header says so are checked as one. */
  readonly preset?: "kubelet" | undefined;
}

/** By its kind or, in case that is mistyped, as a drop-in with the kubelet's apiVersion. */
function isMeantForKubelet(name: string, bytes: Uint8Array): boolean {
  return (
    isKubeletConfiguration(bytes) || (name.endsWith(".conf") && decodeText(bytes).includes("kubelet.config.k8s.io/"))
  );
}

/** What the kubelet preset finds in these files, and any credentials. */
export function lint(files: Files, options: LintOptions = {}): Finding[] {
  const dropIns = new Map([...files].filter((file) => options.preset ?? isMeantForKubelet(...file)));
  return [...(dropIns.size > 0 ? lintKubelet(dropIns, options) : []), ...findCredentials(files)];
}

export const describeFinding = ({ file, message }: Finding) => `${file}: ${message}`;

/** Throws the first error among the findings. */
export function requireClean(findings: readonly Finding[]): void {
  const [first, ...others] = findings.filter(({ severity }) => severity === "error");
  if (!first) return;
  const more = others.length > 0 ? ` (and ${plural(others.length, "more error")})` : "";
  throw badInput("lint", describeFinding(first) + more, { next: "rollout lint --preset kubelet PATH" });
}
