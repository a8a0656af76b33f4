import { join } from "node:path";
import { build } from "esbuild";
import { beforeAll, expect, test } from "vitest";
import { runProcess, tempDir } from "../support/processes.js";

const program = join(tempDir("fleet-limits"), "parse.cjs");

beforeAll(async () => {
  const contents = `
    import { parseFleetFile } from "./engine/fleet/file/parse.js";
    const rows = (count, row) => Buffer.concat(Array.from({ length: count / 1000 }, (_, block) =>
      Buffer.from(Array.from({ length: 1000 }, (_, at) => row(block * 1000 + at) + "\\r\\n").join(""))));
    const under = (header, body) => Buffer.concat([Buffer.from(header + "\\n"), body]);
    const fill = (mebibytes, text) => Buffer.alloc(mebibytes * 2 ** 20, text);
    const make = new Function("rows", "under", "fill", "return " + process.argv[2]);
    try { console.log(parseFleetFile(make(rows, under, fill), "fleet").nodes.length); }
    catch (error) { console.log(error.kind, error.message); }`;
  await build({ stdin: { contents, resolveDir: process.cwd() }, outfile: program, bundle: true, platform: "node" });
});

test.each([
  ["a million names", "rows(1e6, (n) => `ip-10-${n}.eu-west-1.compute.internal`)", /^1000000$/],
  ["a million rows", "under('name,zone', rows(1e6, (n) => `node-${n},zone-${n % 3}`))", /^1000000$/],
  ["too many names", "rows(2e6, (n) => `node-${n}`)", /^input .*more than 1,000,000 nodes/],
  ["too many bytes", "Buffer.alloc(257 * 2 ** 20)", /^input .*limit for a fleet file/],
  ["one endless row", "under('name,zone', fill(64, ','))", /^input .*line 2: it is over/],
  ["only empty rows", "under('name,zone', fill(8, '\\n'))", /^input .*4,000,000 lines/],
  ["deep JSON", "fill(64, '[')", /^input .*limit for a fleet in JSON/],
  ["wide YAML", "fill(30, '- a\\n')", /^input .*limit for a fleet in YAML/],
  ["YAML aliases", "under('- &a x', fill(1, '- *a\\n'))", /^input .*alias/i],
])("%s, in a heap of 384 MiB", async (_, input, outcome) => {
  const { stdout, stderr } = await runProcess(process.execPath, ["--max-old-space-size=384", program, input]);
  expect((stdout + stderr).trim()).toMatch(outcome);
});
