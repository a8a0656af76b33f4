// A typed program that was written against a release still compiles.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { WITHDRAWN } from "./breaks.js";
import { CURRENT, RELEASES, type Version } from "./releases.js";
import { typeFactsOf } from "./type-facts.js";

const exportsOf = ({ root }: Version) => JSON.parse(readFileSync(join(root, "package.json"), "utf8")).exports;
const declarationsOf = (version: Version, entry: string) => join(version.root, exportsOf(version)[entry].types);

const CASES = RELEASES.flatMap((release) => {
  const typed = Object.keys(exportsOf(release)).filter((entry) => exportsOf(release)[entry].types);
  return typed.map((entry) => ({ release, entry }));
});

/** No manual showed a store's methods for test pods either. */
const isWithdrawn = (fact: string) => WITHDRAWN.test(fact) || /\.pods\.(listTests|createTest|removeTest)\b/.test(fact);

const program = ts.createProgram(
  CASES.flatMap(({ release, entry }) => [declarationsOf(release, entry), declarationsOf(CURRENT, entry)]),
  { strict: true, module: ts.ModuleKind.NodeNext, lib: ["lib.es2023.d.ts"], types: ["node"] },
);

test.for(CASES)("the types of $entry in release $release.name", ({ release, entry }) => {
  const released = typeFactsOf(program, declarationsOf(release, entry));
  const now = typeFactsOf(program, declarationsOf(CURRENT, entry));
  expect(released.offered.size).toBeGreaterThan(20);

  const lost = [...released.offered].filter((fact) => !now.offered.has(fact) && !isWithdrawn(fact));
  expect(lost, "no longer true").toEqual([]);

  const existed = (holder: string) => released.offered.has(`${holder} can be an object`);
  // No program builds the argument of `shortfallOf`: it is what `run` or `wait` resolved with.
  const isBuiltByPrograms = (path: string) => !path.startsWith("shortfallOf(0).");
  const newlyDemanded = [...now.demanded].filter(
    ([path, holder]) => existed(holder) && !released.demanded.has(path) && isBuiltByPrograms(path),
  );
  expect(newlyDemanded, "now required").toEqual([]);
});
