import { Fleet } from "../../engine/bucket/index.js";
import { readFleet } from "../input/fleet.js";
import { parseSalt } from "../input/salt.js";
import type { Invocation } from "../invocation.js";

export default async function (call: Invocation<{ fleet: string; salt: string }>) {
  const salt = parseSalt(call.flags.salt);
  const names = (await readFleet(call.flags.fleet, call.err)).map(({ name }) => name);
  const buckets = Fleet.from(names).buckets(salt);
  const rows = names.map((node, index) => ({ node, bucket: buckets[index] ?? 0 }));
  call.show(rows, () => rows.map(({ node, bucket }) => `${node}\t${bucket}`));
}
