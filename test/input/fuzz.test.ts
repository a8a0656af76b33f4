// Each small parser either reads its input or refuses it as bad input. The larger ones are fuzzed beside their own tests.
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseAgentSettings } from "../../engine/app/agent-settings.js";
import { decodeState, encodeState, NO_STATE } from "../../engine/agent/state.js";
import { decodeLedger } from "../../engine/gates/ledger.js";
import { decodeReport } from "../../engine/record/report.js";
import { parseSelector } from "../../engine/fleet/selector.js";
import { install } from "../../engine/index.js";
import { parseDuration } from "../../engine/base/duration.js";
import { parseShare } from "../../engine/record/share.js";
import { readWindow } from "../../engine/record/window.js";

const REPORT = { format: 1, node: "a", state: "ready", version: "1", everyMs: 1000, drift: ["x"] };
const LEDGER = { format: 1, attempt: "1", down: [], at: "", activity: "", verdicts: [] };

test.for([
  ["a share", "12,5 %", parseShare],
  ["a duration", "1h 30m", parseDuration],
  ["a window", "Mon-Fri,Sun 09:00-17:00", readWindow],
  ["a selector", "a=b,c notin (d,e),!f", (text) => parseSelector(text)({ a: "b" })],
  ["a report", JSON.stringify(REPORT), decodeReport],
  ["a ledger", JSON.stringify(LEDGER), (text) => decodeLedger({ data: { "ledger.json": text } }, "1")],
  ["an agent's state", Buffer.from(encodeState(NO_STATE)).toString(), (text) => decodeState(Buffer.from(text)).value],
  [
    "an agent's config",
    "target: a\nreloads: [{match: b, reload: none}]",
    (text) => parseAgentSettings(Buffer.from(text), "f"),
  ],
  ["a private group", "a/b:node-role.kubernetes.io/c=d", (text) => install({ privateGroups: [text] })],
])("%s, damaged", ([, sample, parse]) => {
  expect(parse(sample)).toBeDefined();
  const junk = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.json(),
    fc.constantFrom("9".repeat(400), "__proto__", "\n", ""),
  );
  fc.assert(
    fc.property(fc.nat(sample.length), fc.nat(4), junk, (at, cut, text) => {
      try {
        parse(sample.slice(0, at) + text + sample.slice(at + cut));
      } catch (error) {
        expect(error.kind, error.stack).toBe("input");
      }
    }),
    { numRuns: 500 },
  );
});
