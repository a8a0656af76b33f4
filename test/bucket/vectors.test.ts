import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { bucket, Fleet, select } from "../../engine/bucket/index.js";

const { vectors } = JSON.parse(readFileSync(new URL("../vectors/buckets.json", import.meta.url), "utf8"));

test("single calls and fleets give the reference library's buckets", () => {
  const fleet = Fleet.from(vectors.map(({ name }) => name));
  vectors.forEach(({ name, salt, bucket: expected }, index) => {
    expect(bucket(name, salt), name).toBe(expected);
    expect(fleet.buckets(salt)[index], name).toBe(expected);
    if (name) expect([...Fleet.fromBytes(Buffer.from(name)).buckets(salt)], name).toEqual([expected]);
  });
});

test("a node turns new at exactly the first percentage above its bucket", () => {
  for (const { name, salt, bucket: own } of vectors) {
    const fleet = Fleet.from([name]);
    const ask = (cutoff) => {
      const selection = { salt, percent: cutoff / 10_000 };
      return [select(name, selection), fleet.count(selection), ...fleet.select(selection)];
    };
    expect(ask(own), name).toEqual(["old", 0, 0]);
    expect(ask(own + 1), name).toEqual(["new", 1, 1]);
  }
});
