import type { Option } from "commander";
import type { Run } from "../invocation.js";

/** A verb as `--help` knows it. Its code is loaded only when it runs, which keeps help and the agent light. */
export interface Verb {
  /** With its arguments: "start <paths...>". */
  readonly usage: string;
  readonly summary: string;
  readonly details?: string;
  readonly options: readonly Option[];
  readonly examples: readonly string[];
  readonly load: () => Promise<{ default: Run<never> }>;
}

export function describeVerb({ summary, details }: Verb): string {
  return `${summary.charAt(0).toUpperCase()}${summary.slice(1)}. ${details ?? ""}`.trim();
}
