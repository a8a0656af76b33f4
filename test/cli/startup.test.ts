import { relative } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { BUNDLE } from "../../scripts/bundle.js";
import { ROOT } from "../support/rollout.js";

const { metafile } = await build({ ...BUNDLE, outdir: "out", format: "esm", metafile: true, write: false });

/** The files that are loaded before any of a verb's code runs. */
function loadedFor(verb) {
  const loaded = new Set([relative(process.cwd(), `${ROOT}/cli/verbs/${verb}.ts`)]);
  for (const file of loaded) {
    const imports = metafile.inputs[file]?.imports ?? [];
    for (const { kind, path } of imports) if (kind === "import-statement") loaded.add(path);
  }
  return [...loaded];
}

test("rollback does not load the driver, the presets or the templates before its write", () => {
  const heavy = /driver\/reconcile|presets\/registry|cel-js/;
  expect(loadedFor("run").filter((file) => heavy.test(file)).length).toBeGreaterThan(2);
  expect(loadedFor("rollback").filter((file) => heavy.test(file))).toEqual([]);
});
