import { expect, test } from "vitest";
import { breaksBetween } from "./breaks.js";

test.for([
  ["a new field", { a: 1 }, { a: 1, b: 2 }],
  ["other words", { message: "No." }, { message: "Not now." }],
  ["another time", { at: "2025-01-01T00:00:00.000Z" }, { at: "2026-02-02T00:00:00.000Z" }],
  ["one more gate", { gates: [{ gate: "b" }] }, { gates: [{ gate: "a" }, { gate: "b" }] }],
])("%s is no break", ([, released, now]) => expect(breaksBetween(released, now)).toEqual([]));

test.for([
  ["a lost field", { a: { b: null } }, { a: {} }],
  ["another value", { percent: 5 }, { percent: 6 }],
  ["another code", { reason: "no-record" }, { reason: "missing" }],
  ["words that became an object", { message: "No." }, { message: {} }],
  ["a lost gate", { gates: [{ gate: "b" }] }, { gates: [{ gate: "a" }] }],
  ["one more node", { changing: ["a"] }, { changing: ["a", "b"] }],
])("%s is a break", ([, released, now]) => expect(breaksBetween(released, now)).toHaveLength(1));
