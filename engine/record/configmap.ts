import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import type { Files } from "./files.js";
import { keyOfPath, pathOfKey } from "./paths.js";
import type { Ref } from "./record.js";

export interface ConfigMap {
  readonly apiVersion: "v1";
  readonly kind: "ConfigMap";
  readonly metadata: Ref & {
    /** What a write is conditional on. Compare it only for equality. */
    readonly resourceVersion?: string | undefined;
    readonly uid?: string | undefined;
    readonly labels?: Readonly<Record<string, string>> | undefined;
    readonly annotations?: Readonly<Record<string, string>> | undefined;
  };
  readonly immutable?: boolean | undefined;
  readonly data?: Readonly<Record<string, string>> | undefined;
  /** Base64. */
  readonly binaryData?: Readonly<Record<string, string>> | undefined;
}

export type Contents = Pick<ConfigMap, "data" | "binaryData">;

/** Marks every ConfigMap that hashroll writes: record, revision, history or ledger. */
export const KIND_LABEL = "hashroll.io/kind";
/** The names of hashroll's own objects begin with this, so no record's name may. */
export const OWN_PREFIX = "hashroll.";
export const CONTROLLER_LEASE = `${OWN_PREFIX}controller`;

export function blankConfigMap({ namespace, name }: Ref, kind: string): ConfigMap {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace, labels: { [KIND_LABEL]: kind } } };
}

/** Stands for a name where only a short one fits, as in a label. */
export function nameDigest(name: string): string {
  return createHash("sha256").update(name).digest("hex").slice(0, 16);
}

/** `hashroll.<kind>.<name>`, with a digest for a name that would not make a valid object name. */
export function ownName(kind: string, name: string): string {
  const plain = `${OWN_PREFIX}${kind}.${name}`;
  const valid = plain.length <= 240 && plain.split(".").every((part) => /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(part));
  return valid ? plain : `${OWN_PREFIX}${kind}.${nameDigest(name)}`;
}

/** A ConfigMap that hashroll keeps beside a record, such as its history. */
export const refBeside = ({ namespace, name }: Ref, kind: string): Ref => ({ namespace, name: ownName(kind, name) });

/** The files whose keys begin with `prefix`, from both `data` and `binaryData`. */
export function filesUnder(prefix: string, { data, binaryData }: Contents): Files {
  const under = (values: Contents["data"], encoding: "utf8" | "base64") =>
    Object.entries(values ?? {})
      .filter(([key]) => key.startsWith(prefix))
      .map(([key, value]) => [pathOfKey(key.slice(prefix.length)), Buffer.from(value, encoding)] as const);
  return new Map([...under(data, "utf8"), ...under(binaryData, "base64")]);
}

/** Replaces every key that begins with `prefix` by these files, and keeps all other keys. */
export function withFiles<T extends Contents>(contents: T, prefix: string, files: Files): T {
  const others = (values: Contents["data"]) => Object.entries(values ?? {}).filter(([key]) => !key.startsWith(prefix));
  const data = others(contents.data);
  const binary = others(contents.binaryData);
  for (const [name, bytes] of [...files].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const text = isUtf8(bytes);
    (text ? data : binary).push([prefix + keyOfPath(name), Buffer.from(bytes).toString(text ? "utf8" : "base64")]);
  }
  return {
    ...contents,
    data: Object.fromEntries(data),
    binaryData: binary.length > 0 ? Object.fromEntries(binary) : undefined,
  };
}

/** The size that the API server holds against its 1 MiB limit. */
export function contentBytes({ data, binaryData }: Contents): number {
  const sum = (values: Contents["data"], encoding: "utf8" | "base64") =>
    Object.values(values ?? {}).reduce((total, value) => total + Buffer.byteLength(value, encoding), 0);
  return sum(data, "utf8") + sum(binaryData, "base64");
}
