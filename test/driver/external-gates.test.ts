import { expect, test } from "vitest";
import { commandGate, webhookGate } from "../../engine/index.js";
import { startWebhook } from "../support/webhook.js";

const nodes = { new: ["$(exit 9)"], old: [] };
const QUESTION = { name: "web", namespace: "default", attempt: 1, revision: "abc", percent: 5, baked: true, nodes };
const ask = (gate) => gate.judge(QUESTION, new AbortController().signal);

test.for([
  [0, "pass"],
  [3, "pause"],
  [4, "fail"],
  [1, "wait"],
  [127, "wait"],
])("a command that exits with %i answers %s, and reads the question as data", async ([code, outcome]) => {
  expect(await ask(commandGate(`cat; exit ${code}`))).toEqual({ outcome, reason: JSON.stringify(QUESTION) });
});

test.for([
  [200, '{"outcome": "fail", "reason": "errors are up"}', "fail"],
  [200, '{"outcome": "pass"}', "pass"],
  [200, "ok", "wait"],
  [500, '{"outcome": "pass"}', "wait"],
  [302, "", "wait"],
])("a webhook's %i %s is %s", async ([status, body, outcome]) => {
  const { url, received } = await startWebhook(status, body);
  expect((await ask(webhookGate(url))).outcome).toBe(outcome);
  expect(received).toEqual([QUESTION]);
});
