import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import fc from "fast-check";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { HashrollError, parseStrategyFile } from "../../engine/index.js";
import { resolveStrategy } from "../../engine/record/strategy.js";
import { ROOT } from "../support/rollout.js";

const CLEAN = `stages:
  - 1node
  - 12.5%
  - to: 50%
    approve: true
bake: 30m
maxInFlight: 10%
windows: [Mon-Fri 09:00-17:00]
timeZone: Europe/Berlin
evidence: reports
compare:
  - name: latency
    query: latency_seconds
    minEffect: 15%
`;

function read(content) {
  const { spec, ...meaning } = resolveStrategy(parseStrategyFile(Buffer.from(content), "strategy.yaml"));
  return { ...meaning, compared: spec.compare?.map(({ name }) => name) };
}
const published = new Ajv().compile(JSON.parse(readFileSync(join(ROOT, "docs/strategy.schema.json"), "utf8")));

test("a strategy is read with its defaults, and the published schema accepts it", () => {
  expect(read(CLEAN)).toMatchObject({
    stages: [
      { share: { nodes: 1 } },
      { share: { cutoff: 125_000 } },
      { share: { cutoff: 500_000 }, approve: true },
      { share: { cutoff: 1_000_000 } },
    ],
    bakeMs: 1_800_000,
    deadlineMs: 600_000,
    maxInFlight: { cutoff: 100_000 },
    maxFailures: { nodes: 0 },
  });
  expect(published(load(CLEAN))).toBe(true);
});

test.each(
  Object.entries({
    CRLF: CLEAN.replaceAll("\n", "\r\n"),
    "a BOM": `\ufeff${CLEAN}`,
    "UTF-16": Buffer.from(`\ufeff${CLEAN}`, "utf16le"),
    "comments and blank rows": `# Careful\n---\n\n${CLEAN.replaceAll("\n", "  # why\n\n")}`,
    "keys in another case": CLEAN.replace("maxInFlight", "Max-In-Flight").replace("timeZone", "time_zone"),
    "values in upper case": CLEAN.replace("30m", "30M").replace("reports", "REPORTS").replace("Mon-Fri", "MON-FRI"),
    "a decimal comma and a space": CLEAN.replace("12.5%", "12,5 %"),
    JSON: JSON.stringify(load(CLEAN)),
  }),
)("%s changes nothing", (_, content) => {
  expect(read(content)).toEqual(read(CLEAN));
});

test.each([
  ["bakee: 10m", /unknown key "bakee"/],
  ["approve: true", /belongs in an entry of stages/],
  ["stages: [{to: 5, deadline: 1m}]", /belongs at the top level/],
])("%s is an error, to the published schema too", (content, message) => {
  expect(() => read(content)).toThrow(message);
  expect(published(load(content))).toBe(false);
});

const laughs = Array.from({ length: 30 }, (_, n) => `k${n + 1}: &k${n + 1} [${`*k${n},`.repeat(9)}]`).join("\n");

test.each([
  ["a key given twice", "bake: 1m\nBake: 2m", /given twice/],
  ["a bare duration", "bake: 10", /with a unit/],
  ["falling stages", "stages: [25, 5]", /must rise/],
  ["a fraction as an allowance", "maxInFlight: 0.1", /percentage with its sign/],
  ["an unknown zone", "timeZone: Mars/Olympus", /IANA/],
  ["a query with no bound", "queries: [{name: errors, query: up}]", /max or a min/],
  ["a title", `Rollout strategy\n${CLEAN}`, /does not parse.*\(2:/],
  ["a no-break space", "bake:\u00a01m\ndeadline: 1m", /no-break spaces/],
  ["two documents", `${CLEAN}---\n${CLEAN}`, /one YAML mapping/],
  ["too many stages", `stages: [${Array.from({ length: 51 }, (_, n) => n + 1)}]`, /50/],
  ["deep nesting", `stages: ${"[".repeat(100_000)}`, /depth|nest/i],
  ["aliases that multiply", `k0: &k0 x\n${laughs}`, /alias/i],
])("%s is refused, with its cause", (_, content, message) => {
  expect(() => read(content)).toThrow(message);
});

test("a damaged strategy is read or refused as bad input", () => {
  const spliced = fc
    .tuple(fc.nat(CLEAN.length), fc.nat(12), fc.string({ unit: "binary", maxLength: 6 }))
    .map(([at, cut, text]) => CLEAN.slice(0, at) + text + CLEAN.slice(at + cut));
  const keys = fc.constantFrom(...Object.keys(load(CLEAN)), "queries", "alerts", "spread", "__proto__");
  const mistyped = fc.dictionary(keys, fc.jsonValue()).map((value) => JSON.stringify(value));
  fc.assert(
    fc.property(fc.oneof(spliced, mistyped, fc.uint8Array()), (content) => {
      try {
        expect(read(content).stages.at(-1).share).toEqual({ cutoff: 1_000_000 });
      } catch (error) {
        if (!(error instanceof HashrollError)) throw error;
        expect(error.kind).toBe("input");
      }
    }),
    { numRuns: 2000 },
  );
});
