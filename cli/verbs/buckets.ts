import { Fleet } from "../../engine/bucket/index.js";
import { BUCKETS } from "../flags/sets.js";
import { readFleet } from "../input/fleet.js";
import type { Invocation } from "../input/invocation.js";
import { parseSalt } from "../input/numbers.js";

export async function bucketsVerb(call: Invocation) {
  const request = call.read(BUCKETS);
  const salt = parseSalt(request.salt);
  const names = (await readFleet(request.fleet, call.err)).map(({ name }) => name);
  const buckets = Fleet.from(names).buckets(salt);
  const rows = names.map((node, index) => ({ node, bucket: buckets[index] ?? 0 }));
  call.show(rows, () => rows.map(({ node, bucket }) => `${node}\t${bucket}`));
}
