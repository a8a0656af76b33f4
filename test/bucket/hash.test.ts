import { xxh32, xxh64 } from "@node-rs/xxhash";
import fc from "fast-check";
import { expect, test } from "vitest";
import { bucket, Fleet, select } from "../../engine/bucket/index.js";

/** The contract, on an independent xxHash. */
function reference(name, salt) {
  const key = Buffer.alloc(8);
  key.writeBigUInt64LE(xxh64(Buffer.from(name)));
  return Number((BigInt(xxh32(key, salt)) * 1_000_000n) >> 32n);
}

const salts = fc.nat(2 ** 32 - 1);
const cutoffs = fc.nat(1_000_000);
const unit = fc.oneof(
  fc.constantFrom("\n", "\r", "\0", " ", "é", "\ud83d", "\ude00", "\ufeff", "節"),
  fc.constantFrom(..."az09-."),
);
const anyName = fc.oneof(fc.string({ maxLength: 80, size: "max" }), fc.string({ unit }), fc.string({ unit: "binary" }));
const nameOfLength = (length) =>
  Array.from({ length }, (_, at) => (((at + 1) * (length + 7)) % 36).toString(36)).join("");
const expected = (names, salt) => Uint32Array.from(names, (name) => reference(name, salt));

test("any name has the reference's bucket, alone or in a fleet", () => {
  fc.assert(
    fc.property(fc.array(anyName, { maxLength: 40 }), salts, (names, salt) => {
      expect(Uint32Array.from(names, (name) => bucket(name, salt))).toEqual(expected(names, salt));
      expect(Fleet.from(names).buckets(salt)).toEqual(expected(names, salt));
    }),
    { numRuns: 300 },
  );
});

test("every length of name, through each of XXH64's branches", () => {
  const names = Array.from({ length: 301 }, (_, length) => nameOfLength(length));
  expect(Uint32Array.from(names, (name) => bucket(name, 9))).toEqual(expected(names, 9));
  expect(Fleet.from(names).buckets(9)).toEqual(expected(names, 9));
  expect(Fleet.fromBytes(Buffer.from(names.join("\n"))).buckets(9)).toEqual(expected(names.slice(1), 9));
});

test("halves of a surrogate pair in neighbouring names stay apart", () => {
  const names = ["a\ud83d", "\ude00b", "c\nd", ""];
  expect(Fleet.from(names).buckets(1)).toEqual(expected(["a\ufffd", "\ufffdb", "c\nd", ""], 1));
});

test.each([65_535, 65_536, 65_537, 90_000, 600_000])("a name of %i characters, among short ones", (length) => {
  for (const letter of ["x", "節"]) {
    const names = ["before", letter.repeat(length), "after"];
    expect(bucket(names[1], 3)).toBe(reference(names[1], 3));
    expect(Fleet.from(names).buckets(3)).toEqual(expected(names, 3));
    expect(Fleet.fromBytes(Buffer.from(names.join("\n"))).buckets(3)).toEqual(expected(names, 3));
  }
});

test("every number of leftover lanes, in the first batch and past it", () => {
  const all = Array.from({ length: 4200 }, (_, index) => `n${index}`);
  const buckets = expected(all, 77);
  const around = (size) => Array.from({ length: 36 }, (_, offset) => size + offset);
  // Largest first, so that spare lanes hold an earlier fleet's keys.
  for (const size of [...around(0), ...around(2030), ...around(4080)].reverse()) {
    const names = all.slice(0, size);
    const sides = Uint8Array.from(buckets.subarray(0, size), (own) => Number(own < 900_000));
    for (const fleet of [Fleet.from(names), Fleet.fromBytes(Buffer.from(names.join("\n")))]) {
      expect(fleet.size).toBe(size);
      expect(fleet.buckets(77).join()).toBe(buckets.subarray(0, size).join());
      expect(fleet.select({ salt: 77, percent: 90 }).join()).toBe(sides.join());
      expect(fleet.count({ salt: 77, percent: 90 })).toBe(sides.filter(Boolean).length);
    }
  }
});

test("a node is new exactly when its bucket is below the cutoff, even beside it", () => {
  fc.assert(
    fc.property(anyName, salts, cutoffs, (name, salt, anyCutoff) => {
      const own = reference(name, salt);
      const fleet = Fleet.from([name]);
      for (const cutoff of [anyCutoff, own, own + 1]) {
        const selection = { salt, percent: cutoff / 10_000 };
        const answers = [Number(select(name, selection) === "new"), fleet.count(selection), fleet.select(selection)[0]];
        expect(answers).toEqual(Array(3).fill(Number(own < cutoff)));
      }
    }),
    { numRuns: 2000 },
  );
});
