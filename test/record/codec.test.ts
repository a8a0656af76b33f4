import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { blankConfigMap } from "../../engine/record/configmap.js";
import { formatManifest, parseManifest } from "../../engine/record/manifest.js";
import { decodeRecord, encodeRecord } from "../../engine/record/codec.js";
import { decodeRevision, encodeRevision } from "../../engine/record/revision.js";
import { HashrollError } from "../../engine/base/errors.js";
import { revisionOf } from "../../engine/record/files.js";
import { handWritten, sealIsBroken } from "../../engine/record/record.js";
import { formatPercent, readPercent } from "../../engine/record/share.js";
import { phaseOf } from "../../engine/record/state.js";
import { amend } from "../../engine/record/transitions.js";
import { filesOf } from "../support/rollout.js";
import { anyFiles } from "./arbitraries.js";

const REF = { namespace: "kube-system", name: "r" };
const sealed = (cutoff, old, candidate) => amend(handWritten(cutoff, { old, new: candidate }), {});
const encode = (record) => encodeRecord(record, blankConfigMap(REF, "record"));
const parse = (text) => parseManifest(Buffer.from(text), "r.yaml", REF);
const anyRecord = fc.tuple(fc.integer({ min: 0, max: 1e6 }), anyFiles, anyFiles).map((parts) => sealed(...parts));

test("revisions agree with the vectors", () => {
  const { vectors } = JSON.parse(readFileSync("test/vectors/revisions.json", "utf8"));
  expect(vectors.length).toBeGreaterThan(0);
  for (const { filesBase64, revision } of vectors) {
    const files = Object.entries(filesBase64).map(([name, bytes]) => [name, Buffer.from(bytes, "base64")]);
    expect(revisionOf(new Map(files))).toBe(revision);
  }
});

describe("round trips", () => {
  test("a record, through the API's JSON", () => {
    fc.assert(
      fc.property(anyRecord, (record) => {
        expect(decodeRecord(JSON.parse(JSON.stringify(encode(record)))).record).toEqual(record);
      }),
    );
  });

  test("a record, through a YAML manifest", () => {
    fc.assert(
      fc.property(anyRecord, (record) => {
        expect(decodeRecord(parse(formatManifest(encode(record)))).record).toEqual(record);
      }),
      { numRuns: 500 },
    );
  });

  test("a revision, which is refused under any other digest", () => {
    fc.assert(
      fc.property(anyFiles, (files) => {
        expect(decodeRevision(encodeRevision("ns", files), revisionOf(files))).toEqual(files);
        expect(decodeRevision(encodeRevision("ns", files), "0".repeat(64))).toBeUndefined();
      }),
    );
  });

  test("every percentage, with no float error", () => {
    const wrong = [];
    for (let cutoff = 0; cutoff <= 1e6; cutoff++) if (readPercent(formatPercent(cutoff)) !== cutoff) wrong.push(cutoff);
    expect(wrong).toEqual([]);
  });
});

test("bytes that are not UTF-8 go in binaryData, and text stays legible", () => {
  const { data, binaryData } = encode(sealed(0, filesOf({ a: "é\r\n", b: Uint8Array.of(0xff, 0xfe, 0) }), new Map()));
  expect(data["old.a"]).toBe("é\r\n");
  expect(binaryData).toEqual({ "old.b": "//4A" });
});

test("an edit in place breaks the seal of that side alone", () => {
  const configMap = encode(sealed(0, filesOf({ a: "1" }), filesOf({ a: "2" })));
  const { record } = decodeRecord({ data: { ...configMap.data, "old.a": "edited" } });
  expect([sealIsBroken(record, "old"), sealIsBroken(record, "new")]).toEqual([true, false]);
});

test("a patched percentage reads as a pause", () => {
  const configMap = encode(sealed(50_000, filesOf({ a: "1" }), filesOf({ a: "2" })));
  expect(phaseOf(decodeRecord(configMap).record)).toBe("progressing");
  expect(phaseOf(decodeRecord({ data: { ...configMap.data, percent: "10" } }).record)).toBe("paused");
});

test.each([
  [{ "old.a": "1" }, "not-a-record", undefined, /no "percent"/],
  [{ Percent: "1" }, "not-a-record", undefined, /case-sensitive/],
  [{ percent: "5", "OLD.a": "1" }, "broken", 50_000, /case-sensitive/],
  [{ percent: "lots" }, "broken", undefined, /"lots"/],
  [{ percent: "0", "rollout.json": "{" }, "broken", 0, /rollout.json is broken/],
  [{ percent: "0", "rollout.json": '{"format":2}' }, "too-new", 0, /Upgrade/],
  [{ percent: "0", "rollout.json": '{"format":1,"requires":["x"]}' }, "too-new", 0, /"x"/],
  [{ percent: "0", "new...": "x" }, "broken", 0, /not a plain file name/],
  [{ percent: "0", "new.../x": "x" }, "broken", 0, /not a plain file name/],
])("%j cannot be followed, but its percentage is still read", (data, code, cutoff, message) => {
  expect(decodeRecord({ data }).unusable).toEqual({ code, cutoff, message: expect.stringMatching(message) });
});

describe("a hand-written manifest", () => {
  const CLEAN = 'apiVersion: v1\nkind: ConfigMap\ndata:\n  percent: "25"\n  old.a: |\n    one\n  new.a: |\n    two\n';

  test("is unsealed, with salt 0 and a candidate", () => {
    expect(decodeRecord(parse(CLEAN)).record).toMatchObject({
      cutoff: 250_000,
      sealed: false,
      files: { old: filesOf({ a: "one\n" }), new: filesOf({ a: "two\n" }) },
      meta: { salt: 0, new: { revision: revisionOf(filesOf({ a: "two\n" })) } },
    });
  });

  test.each([
    ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
    ["a BOM", `\ufeff${CLEAN}`],
    ["UTF-16", Buffer.from(`\ufeff${CLEAN}`, "utf16le")],
    ["comments and blank rows", `# mine\n\n---\n${CLEAN}\n\n---\n`],
    ["an unquoted percent", CLEAN.replace('"25"', "25")],
    ["a percent sign", CLEAN.replace('"25"', "25 %")],
    ["a decimal comma", CLEAN.replace('"25"', "25,0")],
    ["another case of kind", CLEAN.replace("ConfigMap", "configmap")],
    ["empty binaryData", `${CLEAN}binaryData:\n`],
  ])("reads the same with %s", (_, text) => {
    expect(decodeRecord(parse(text))).toEqual(decodeRecord(parse(CLEAN)));
  });

  test.each([
    [`${CLEAN}  percent: "50"\n`, /duplicate/i],
    [`${CLEAN}---\n${CLEAN}`, /2 YAML documents/],
    [CLEAN.replace("data:", "Data:"), /case-sensitive/],
    [`${CLEAN}  new.b:\n    maxPods: 7\n`, /new\.b.*after "\|"/],
    [CLEAN.replace("ConfigMap", "Secret"), /expected ConfigMap/],
    [`${CLEAN}binaryData:\n  new.b: not base64!\n`, /new\.b.*base64/i],
    [`${CLEAN}binaryData:\n  new.a: AAAA\n`, /new\.a.*both/],
  ])("names the cause when it is ambiguous: %#", (text, message) => {
    expect(() => parse(text)).toThrow(message);
  });
});

test.each([
  ["25", 250_000],
  [" 25 % ", 250_000],
  ["12,5%", 125_000],
  ["0,125%", 1250],
  [".5", 5000],
  ["0.25", 2500],
  ["99.9999", 999_999],
  ["100.00000", 1e6],
  ...["", "%", "-1", "100.0001", "0.00001", "1e1", "1,000", "0x10", "25%%", "NaN"].map((text) => [text, undefined]),
])("the percentage %j is the cutoff %j", (text, cutoff) => {
  expect(readPercent(text)).toBe(cutoff);
});

describe("fuzzing", () => {
  const record = encode(sealed(50_000, filesOf({ a: "1" }), filesOf({ a: "2" })));

  test("no value in rollout.json makes decoding throw", () => {
    const meta = JSON.parse(record.data["rollout.json"]);
    const keys = fc.constantFrom(...Object.keys(meta), "progress", "retreat", "strategy", "selector", "__proto__");
    fc.assert(
      fc.property(keys, fc.jsonValue(), (key, value) => {
        const json = JSON.stringify({ ...meta, [key]: value });
        const decoded = decodeRecord({ data: { ...record.data, "rollout.json": json } });
        expect((decoded.record ?? decoded.unusable).cutoff).toBe(50_000);
      }),
      { numRuns: 1000 },
    );
  });

  test("a damaged manifest is read or refused as bad input", () => {
    const text = formatManifest(record);
    fc.assert(
      fc.property(fc.nat(text.length), fc.nat(20), fc.string(), (at, cut, put) => {
        try {
          expect(parse(text.slice(0, at) + put + text.slice(at + cut)).kind).toBe("ConfigMap");
        } catch (error) {
          expect(error).toBeInstanceOf(HashrollError);
          expect(error.kind).toBe("input");
        }
      }),
      { numRuns: 2000 },
    );
  });
});
