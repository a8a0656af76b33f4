// Settings that no namespace has a copy of, on a model of how the kernel ties them together.
import { beforeEach, expect, test, vi } from "vitest";
import { sysctlNode, sysctls } from "./nodes.js";

const kernel = vi.hoisted(() => new Map<string, string>());

vi.mock("../../engine/presets/sysctl/node/kernel.js", () => ({
  moduleOf: () => undefined,
  runningValue: async (key) => kernel.get(key),
  keysOf: async (key) => (kernel.has(key) ? [key] : []),
  async writeValue(key, value) {
    if (key === "vm.dirty_bytes" && value === "0") throw new Error("EINVAL: invalid argument");
    kernel.set("vm.dirty_bytes", "0").set("vm.dirty_ratio", "0").set(key, value);
  },
}));

beforeEach(() => void kernel.set("vm.dirty_bytes", "0").set("vm.dirty_ratio", "20"));
const bytesAndRatio = () => [...kernel.values()].join(" ");

test("a rollback of dirty_bytes brings back dirty_ratio", async () => {
  const node = await sysctlNode();
  await node.offer(sysctls("vm.dirty_bytes = 268435456"));
  expect(bytesAndRatio()).toBe("268435456 0");
  expect(await node.rollback()).toMatchObject({ state: "ready", reason: undefined });
  expect(bytesAndRatio()).toBe("0 20");
});

test("the node's own ratio outlasts sides that set first one and then the other", async () => {
  const node = await sysctlNode();
  for (const [line, expected] of [
    ["vm.dirty_bytes = 8192", "8192 0"],
    ["vm.dirty_ratio = 10", "0 10"],
    ["vm.dirty_bytes = 16384", "16384 0"],
    ["", "0 20"],
  ]) {
    expect(await node.offer(sysctls(line))).toMatchObject({ state: "ready", side: "new" });
    expect(bytesAndRatio()).toBe(expected);
    await node.record.promote();
  }
});
