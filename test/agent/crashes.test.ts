import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FAILS } from "../support/agents.js";
import { tempDir } from "../support/processes.js";
import { settledNode } from "./records.js";

const OLD = { "a.conf": "old a", "b.conf": "old b", "dropped.conf": "old" };
const GOOD = { "a.conf": "new a", "b.conf": "new b", "added.conf": "new" };
const BAD = { ...GOOD, "b.conf": FAILS.probe };

test.concurrent.for([
  ["kill", "good", GOOD, GOOD],
  ["kill", "bad", BAD, OLD],
  ["full", "bad", BAD, OLD],
])("%s at each step of applying a %s candidate: the next start ends it", { timeout: 240_000 }, async (row, context) => {
  const [fault, , candidate, ending] = row;
  const { record, node: original } = await settledNode(OLD, {}, context.onTestFinished);
  await record.offer(candidate);

  async function sabotaged(at) {
    const home = tempDir("node");
    cpSync(original.home, home, { recursive: true, verbatimSymlinks: true });
    const node = record.node("node-1", { probeTimeout: "0" }, home);
    const NODE_OPTIONS = `--require ${join(import.meta.dirname, "sabotage.cjs")}`;
    const env = { NODE_OPTIONS, SABOTAGE: fault, SABOTAGE_AT: String(at), SABOTAGE_UNDER: home };
    return { node, exit: await node.once({}, { env }) };
  }
  const steps = Number(/steps: (\d+)/.exec((await sabotaged(Infinity)).exit.stderr)[1]);
  expect(steps).toBeGreaterThan(15);

  for (let at = 1; at <= steps; at++) {
    const { node, exit } = await sabotaged(at);
    expect(exit.signal, `step ${at}`).toBe(fault === "kill" ? "SIGKILL" : null);
    expect([OLD, candidate], `step ${at}: what the service loaded`).toContainEqual(node.loaded());
    const { code } = await node.once();
    expect([code, node.files(), node.loaded()], `step ${at}`).toEqual([ending === OLD ? 4 : 0, ending, ending]);
  }
});
