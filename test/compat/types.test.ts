// A typed program that was written against a release still compiles.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { CURRENT, RELEASES, type Version } from "./releases.js";
import { typeFactsOf } from "./type-facts.js";

const ENTRIES = [".", "./engine"];

function declarationsOf({ root }: Version, entry: string): string {
  return join(root, JSON.parse(readFileSync(join(root, "package.json"), "utf8")).exports[entry].types);
}

const program = ts.createProgram(
  [CURRENT, ...RELEASES].flatMap((version) => ENTRIES.map((entry) => declarationsOf(version, entry))),
  { strict: true, module: ts.ModuleKind.NodeNext, lib: ["lib.es2023.d.ts"], types: ["node"] },
);

const CASES = RELEASES.flatMap((release) => ENTRIES.map((entry) => ({ release, entry })));

test.for(CASES)("the types of $entry in release $release.name", ({ release, entry }) => {
  const released = typeFactsOf(program, declarationsOf(release, entry));
  const now = typeFactsOf(program, declarationsOf(CURRENT, entry));
  expect(released.offered).toContain(entry === "." ? 'select() can be "new"' : "status()<0>.percent can be number");

  const lost = [...released.offered].filter((fact) => !now.offered.has(fact));
  expect(lost, "no longer true").toEqual([]);

  const existed = (holder: string) => released.offered.has(`${holder} can be an object`);
  const newlyDemanded = [...now.demanded].filter(([path, holder]) => existed(holder) && !released.demanded.has(path));
  expect(newlyDemanded, "now required").toEqual([]);
});
