import { checkSalt, cutoffOf, describe, type Selection } from "./arguments.js";
import { coreFor } from "./core.js";
import { encodeInto, MAX_BYTES_PER_UNIT } from "./utf8.js";

/** The bucket, from 0 to 999,999, of exactly this name: nothing is trimmed or lower-cased. */
export function bucket(name: string, salt: number): number {
  if (typeof name !== "string") throw new TypeError(`name must be a string, not ${describe(name)}.`);
  checkSalt(salt);
  const core = coreFor(name.length * MAX_BYTES_PER_UNIT);
  return core.bucket(encodeInto(name, core.text), salt);
}

/** The side that a node takes while a candidate is at this percentage. */
export function select(name: string, { salt, percent }: Selection): "old" | "new" {
  return bucket(name, salt) < cutoffOf(percent) ? "new" : "old";
}
