import { setFlagsFromString } from "node:v8";
import { fileURLToPath } from "node:url";
import { runInNewContext } from "node:vm";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";
import { bucket, Fleet } from "../../engine/bucket/index.js";

function bytesInUse() {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  collect();
  collect();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

test("many fleets live at once, and their answers belong to the caller", () => {
  const fleets = Array.from({ length: 20_000 }, (_, index) => Fleet.from([`node-${index}`]));
  const answers = fleets.map((fleet) => fleet.buckets(3));
  expect(answers.map(([own]) => own)).toEqual(fleets.map((_, index) => bucket(`node-${index}`, 3)));
});

test("a fleet holds under 16 bytes a node, and frees them when dropped", () => {
  const lines = Buffer.from(Array.from({ length: 100_000 }, (_, index) => `node-${index}`).join("\n"));
  const before = bytesInUse();
  const fleets = Array.from({ length: 40 }, () => Fleet.fromBytes(lines));
  const alive = bytesInUse();
  fleets.length = 0;
  const dropped = bytesInUse();
  expect((alive - dropped) / 4_000_000).toSatisfy((bytes) => bytes > 7 && bytes < 16);
  expect((dropped - before) / 4_000_000).toBeLessThan(1);
});

test("bundled for a browser, it needs only web globals and starts nothing until it is used", () => {
  const entry = fileURLToPath(new URL("../../engine/bucket/index.ts", import.meta.url));
  const [{ text }] = buildSync({
    entryPoints: [entry],
    bundle: true,
    platform: "browser",
    globalName: "hashroll",
    write: false,
  }).outputFiles;
  const page = { TextEncoder, TextDecoder, WebAssembly: undefined, atob };
  const library = runInNewContext(`${text}; hashroll`, page);
  page.WebAssembly = WebAssembly;
  expect(Object.keys(library).sort()).toEqual(["Fleet", "bucket", "select"]);
  expect(library.bucket("node-1", 7)).toBe(172_136);
  expect([...library.Fleet.fromBytes(Buffer.from("node-1\n")).buckets(7)]).toEqual([172_136]);
});
