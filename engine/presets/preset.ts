import type { SecureContextOptions } from "node:tls";
import type { Clock } from "../base/clock.js";
import type { Range, Resources } from "../fleet/pod.js";
import type { NodeFacts } from "../layout/node-files.js";
import type { Disruption } from "../record/disruption.js";
import type { Files } from "../record/files.js";
import type { Layer } from "../record/inventory.js";
import type { NodeSizing } from "../record/report.js";
import type { Finding } from "./finding.js";
import type { Effective } from "./layers.js";
import type { Service } from "./service.js";

/** All that hashroll knows about one program. Each preset has a folder of its own, and is listed in registry.ts. */
export interface Preset {
  /** For the settings that an agent is not given. */
  readonly agentDefaults: Readonly<
    Record<"target" | "state" | "probeTimeout", string> & { reload?: string; join?: "auto" }
  >;
  /** Whether a file is plainly meant for this program. Such a file is linted even when no preset is named. */
  recognises(name: string, bytes: Uint8Array): boolean;
  /** Judges the change from `old`. `allow` has the dotted paths of the risky or unknown fields that are vouched for. */
  lint(files: Files, options: PresetLint): Finding[];
  /** By key, a fingerprint of each risky value in these files. A service reports the same of its node's own files. */
  riskyValues?(files: Files): ReadonlyMap<string, string>;
  /** The fields that differ between two sides, each with its files merged. Sorted by field. */
  changes(old: Files, candidate: Files): FieldChange[];
  /** For a program that decides how much room a node has for pods. Undefined if this change leaves that alone. */
  resizing?(old: Files, candidate: Files): Resizing | undefined;
  /** What the change takes, as far as the two sides tell. A node's own config can make that more, or less. */
  disruption?(old: Files, candidate: Files): Disruption;
  readonly inventory: Inventorying;
  /** The agent's own hooks, with this program's health check and read-back around them. */
  service(hooks: Service, host: Host): Promise<Service>;
}

export interface PresetLint {
  readonly allow: readonly string[];
  readonly old: Files;
  /** Of the nodes that get these files. Empty if that is not known. */
  readonly kubeletVersions: readonly string[];
}

type PathAndValue = Pick<Effective, "path" | "value">;

/** How a program's settings are listed for `inventory`, and written back as a file. */
export interface Inventorying {
  /** By field, for those that are known. */
  readonly defaults?: Readonly<Record<string, unknown>>;
  /** What these files set. */
  layersOf(files: Files): Layer[];
  /** For an agent: a function from the files in its root to all that the program loads, from there or elsewhere. */
  onNode(node: string, directory: string): Promise<(files: Files) => Promise<Layer[]>>;
  /** Whether a setting is better left to each node than copied into a config folder. */
  isRisky?(setting: PathAndValue): boolean;
  /** Its file replaces the node's config, where others add to it. */
  readonly isWholeConfig?: boolean;
  fileOf(settings: readonly PathAndValue[]): [name: string, text: string];
}

export interface FieldChange {
  /** A dotted path, such as `kubeReserved.memory`. */
  readonly field: string;
  /** As text. Null where that side does not set the field. */
  readonly old: string | null;
  readonly new: string | null;
  /** What the change does, as words to follow a colon. It may be empty. */
  readonly effect: string;
  /** In a plan: the values that nodes really have now, and how many have each. The rarest is first. */
  readonly present?: readonly { readonly value: string | null; readonly nodes: number }[];
  /** In a plan: each flag or later file that would override the new value, and the nodes that have it. */
  readonly overridden?: readonly { readonly by: string; readonly nodes: readonly string[] }[];
}

export interface SizedNode {
  readonly capacity: Resources;
  /** Before the change. */
  readonly allocatable: Resources;
  /** From its agent's report, if that has it. */
  readonly sizing?: NodeSizing | undefined;
  /** For a side with a layout. */
  readonly facts?: NodeFacts | undefined;
}

/** How a change of files alters the room that nodes have for pods. */
export interface Resizing {
  /** Each changed field that sizes a node, and the resource that it sizes. */
  readonly fields: ReadonlyMap<string, string>;
  /** No node that runs the old side can lose room, whatever its size and its own config. */
  readonly onlyGrows?: boolean;
  /** What a node would offer of those resources after the change. */
  offers(node: SizedNode): ReadonlyMap<string, Range>;
}

/** What a preset is given on a node: the agent's settings, and its ways to the disk and the network. */
export interface Host {
  readonly node: string;
  readonly targetDir: string;
  readonly stateDir: string;
  /** The fields that this node accepts although they can hand it over. */
  readonly allowFields: readonly string[];
  readonly readBack: boolean;
  readonly probeTimeoutMs: number;
  readonly clock: Clock;
  /** The agent's own, if it has any for a cluster. */
  readonly credentials: (() => Promise<ClientCredentials>) | undefined;
  httpGet(url: URL, timeoutMs: number, signal: AbortSignal): Promise<{ status: number; text: string }>;
  /** A crash leaves the old file or the new one, whole. */
  replaceFile(path: string, text: string, access: { readonly mode: number }): Promise<void>;
  warn(message: string): void;
}

export interface ClientCredentials {
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly tls: Pick<SecureContextOptions, "cert" | "key">;
}
