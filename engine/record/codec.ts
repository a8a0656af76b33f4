import { badInput } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { totalBytes } from "./files.js";
import { fileAndFolder, isFilePath } from "./paths.js";
import { handWritten, KNOWN_FEATURES, type Reason, type RolloutRecord } from "./record.js";
import { percentOf, readPercent } from "./share.js";
import { contentBytes, filesUnder, KIND_LABEL, withFiles, type ConfigMap, type Contents } from "./configmap.js";
import { readJson } from "../base/json.js";
import { EnvelopeSchema, MetaSchema } from "./meta-schema.js";
import { fromStored, toStored } from "./stored.js";
import { plural, quote } from "../base/text.js";

export const META_KEY = "rollout.json";
const OUR_KEY = /^(percent$|rollout\.json$|old\.|new\.)/;
const OUR_KEY_IN_ANY_CASE = new RegExp(OUR_KEY, "i");

/** A ConfigMap that cannot be followed. Its cutoff, where `percent` is legible, still lets 0% take effect. */
export interface Unusable extends Reason {
  readonly code: "not-a-record" | "too-new" | "broken";
  readonly cutoff: number | undefined;
}

export type Decoded = { readonly record: RolloutRecord } | { readonly record?: never; readonly unusable: Unusable };

export function isRecord(contents: Contents): boolean {
  return contents.data?.percent !== undefined;
}

const decoded = new WeakMap<Contents, Decoded>();

/** Never throws, and checks no seal: a node checks only the side that it is to take. Each object is read once. */
export function decodeRecord(contents: Contents): Decoded {
  const result = decoded.get(contents) ?? decode(contents);
  decoded.set(contents, result);
  return result;
}

function decode(contents: Contents): Decoded {
  const { percent, [META_KEY]: json } = contents.data ?? {};
  const cutoff = percent === undefined ? undefined : readPercent(percent);
  const unusable = (code: Unusable["code"], message: string) => ({ unusable: { code, message, cutoff } });

  const keys = Object.keys({ ...contents.data, ...contents.binaryData });
  const miscased = keys.find((key) => OUR_KEY_IN_ANY_CASE.test(key) && !OUR_KEY.test(key));
  const caseNote =
    miscased === undefined ? "" : ` Keys are case-sensitive: ${quote(miscased)} must begin in lower case.`;
  if (percent === undefined)
    return unusable("not-a-record", `It has no "percent" key, so it is not a record.${caseNote}`);
  if (json === undefined && miscased !== undefined) return unusable("broken", caseNote.trim());
  if (json !== undefined) {
    const envelope = readJson(EnvelopeSchema, json);
    if (envelope.problem !== undefined) return unusable("broken", `Its ${META_KEY} is broken: ${envelope.problem}`);
    const { format, requires } = envelope.value;
    if (format > 1)
      return unusable("too-new", `It has format ${format}, and this release reads format 1. Upgrade hashroll.`);
    const unknown = requires.find((feature) => !KNOWN_FEATURES.includes(feature));
    if (unknown !== undefined)
      return unusable("too-new", `It requires ${quote(unknown)}, which this release lacks. Upgrade hashroll.`);
  }
  if (cutoff === undefined) {
    return unusable(
      "broken",
      `Its percent is ${quote(percent)}, not a number from 0 to 100 with at most four decimals.`,
    );
  }

  const files = { old: filesUnder("old.", contents), new: filesUnder("new.", contents) };
  const unsafe = [...files.old.keys(), ...files.new.keys()].find((name) => !isFilePath(name));
  if (unsafe !== undefined)
    return unusable("broken", `It holds a file named ${quote(unsafe)}, which is not a plain file name.`);
  if (Math.max(files.old.size, files.new.size) > LIMITS.filesPerSide) {
    return unusable("broken", `It holds more than ${LIMITS.filesPerSide} files on one side.`);
  }
  const both = fileAndFolder([...files.old.keys()]) ?? fileAndFolder([...files.new.keys()]);
  if (both !== undefined) return unusable("broken", `It holds ${quote(both)} as a file and as a folder.`);
  if (json === undefined) return { record: handWritten(cutoff, files) };

  const meta = readJson(MetaSchema, json);
  if (meta.problem !== undefined) return unusable("broken", `Its ${META_KEY} is broken: ${meta.problem}`);
  return { record: { cutoff, sealed: true, files, ...fromStored(meta.value, cutoff) } };
}

/** Writes the record over `base`, keeping its metadata and any keys that are not ours. */
export function encodeRecord(record: RolloutRecord, base: ConfigMap): ConfigMap {
  const withPercent = setPercent(base, record.cutoff);
  if (!record.sealed) return withPercent;
  const configMap = {
    ...withPercent,
    metadata: { ...base.metadata, labels: { ...base.metadata.labels, [KIND_LABEL]: "record" } },
    data: { ...withPercent.data, [META_KEY]: JSON.stringify(toStored(record)) },
  };
  return withFiles(withFiles(configMap, "old.", record.files.old), "new.", record.files.new);
}

export function setPercent(base: ConfigMap, cutoff: number): ConfigMap {
  return { ...base, data: { ...base.data, percent: String(percentOf(cutoff)) } };
}

/** Left free when files go in, so that the events and progress of the rollout that follows always fit. */
const HEADROOM_BYTES = 24 * 1024;

export function requireRoom(record: RolloutRecord, configMap: ConfigMap): void {
  const bytes = contentBytes(configMap);
  const room = LIMITS.recordBytes - HEADROOM_BYTES;
  const next = "Keep the files outside the record: rollout start --by-reference PATH";
  if (bytes > room) {
    const sides = `${plural(totalBytes(record.files.old), "byte")} old, ${plural(totalBytes(record.files.new), "byte")} new`;
    const limit = `A ConfigMap holds ${plural(LIMITS.recordBytes, "byte")} (1 MiB), of which a rollout keeps ${plural(HEADROOM_BYTES, "byte")} free`;
    throw badInput("too-large", `The record would be too large: ${plural(bytes, "byte")} (${sides}). ${limit}.`, {
      next,
    });
  }
  requireSendable(configMap, next);
}

export function requireSendable(configMap: ConfigMap, next: string): void {
  const escaped = Buffer.byteLength(JSON.stringify(configMap));
  if (escaped <= LIMITS.requestBytes) return;
  const limit = `an API request holds ${plural(LIMITS.requestBytes, "byte")}`;
  const why = `The files are too large: escaped as JSON they take ${plural(escaped, "byte")}, and ${limit}.`;
  throw badInput("too-large", why, { next });
}
