// The startup taint is lifted the first time that the agent is settled, however briefly.
import { expect, test } from "vitest";
import { onNode } from "./node.js";

/** Starts a new node's agent on a slow disk, and returns the files that its service had when it was first settled. */
async function loadedWhenSettled(node) {
  const read = node.disk.read.bind(node.disk);
  node.disk.read = (...args) => node.time.sleep(10).then(() => read(...args));
  const agent = node.agent();
  void agent.run(new AbortController().signal);
  for (let ms = 0; ms < 5000; ms++) {
    if (agent.isSettled) return node.loaded();
    await node.time.sleep(1);
  }
  return "never settled";
}

function comesWith(node, text) {
  node.put("a", text);
  node.load();
}

test("a node that comes with the old side's files keeps it until it runs its candidate", () =>
  onNode(async (node) => {
    await node.init({ a: "old" });
    await node.offer({ a: "new" });
    comesWith(node, "old");
    expect(await loadedWhenSettled(node)).toEqual({ a: "new" });
  }));

test("a node that comes with the right files keeps it until its service is well", () =>
  onNode(async (node) => {
    await node.init({ a: "BROKEN" });
    comesWith(node, "BROKEN");
    expect(await loadedWhenSettled(node)).toBe("never settled");
  }));
