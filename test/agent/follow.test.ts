import { expect, test } from "vitest";
import { follow } from "../../engine/index.js";
import { until } from "../support/processes.js";
import { openRecord, V1, V2, V3 } from "./records.js";

test("a program gets its side's files, reports its health, and is handed the way back", async () => {
  const record = await openRecord();
  await record.init(V1);
  const stop = new AbortController();
  const updates = follow({ ...record.flags, node: "Service-1", signal: stop.signal });
  const next = async () => {
    const { value } = await updates.next();
    return { ...value, text: Buffer.from(value.files.get("app.conf")).toString() };
  };
  const reported = (state) => until(async () => (await record.report({ name: "service-1" })).state === state, state);

  const first = await next();
  expect([first.side, first.text]).toEqual(["old", "v1"]);
  await reported("applying");
  first.healthy();
  await reported("ready");

  await record.offer(V2);
  const candidate = await next();
  expect([candidate.side, candidate.text]).toEqual(["new", "v2"]);
  candidate.fail("it does not parse");
  const fallback = await next();
  expect(fallback.text).toBe("v1");
  fallback.healthy();
  await reported("failed");

  await record.offer(V3);
  expect((await next()).text).toBe("v3");
  const ending = updates.next();
  stop.abort();
  expect((await ending).done).toBe(true);
});
