import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readVolume } from "../../engine/adapters/volume/volume.js";
import { newAgent, untilRunning } from "../support/agents.js";
import { tempDir } from "../support/processes.js";

/** Publishes keys the way a kubelet does: a new directory, a swap of the link, and the old directory deleted. */
function volume() {
  const mount = tempDir("mount");
  let version = 0;
  function publish(keys) {
    const name = `..${++version}`;
    mkdirSync(join(mount, name));
    for (const [key, value] of Object.entries(keys)) writeFileSync(join(mount, name, key), value);
    symlinkSync(name, join(mount, "..data_tmp"));
    renameSync(join(mount, "..data_tmp"), join(mount, "..data"));
    rmSync(join(mount, `..${version - 1}`), { recursive: true, force: true });
  }
  return { mount, publish };
}

test("reads that race with swaps never mix two versions, and end on the last", async () => {
  const { mount, publish } = volume();
  const keys = (text) => ({ percent: "0", "old.a": text, "old.b": text, "old.c": text });
  let last = 0;
  publish(keys("0"));
  for (let round = 0; round < 100; round++) {
    const reading = readVolume(mount);
    for (let swap = 0; swap < 3; swap++) {
      for (let turn = 0; turn < round % 25; turn++) await new Promise(setImmediate);
      publish(keys(String(++last)));
    }
    const texts = Object.values((await reading).binaryData);
    expect([texts.length, new Set(texts).size]).toEqual([3, 1]);
  }
  expect((await readVolume(mount)).binaryData["old.a"]).toBe(btoa(String(last)));
});

test("with no credentials it follows a mount that is empty at first, and holds on references", async () => {
  const { mount, publish } = volume();
  const node = newAgent("node-1", { mount });
  onTestFinished(() => node.stop("SIGKILL"));
  publish({});
  await node.start();
  expect(node.log()).toMatch(/does not report[^]*holding: There is no record/);
  publish({ percent: "100", "old.a": "1", "new.a": "2" });
  await untilRunning([node], { a: "2" });

  const seal = (digit) => ({ revision: digit.repeat(64), ref: "elsewhere" });
  const meta = { format: 1, salt: 0, requires: ["by-reference"], old: seal("a"), new: seal("b") };
  publish({ percent: "100", "rollout.json": JSON.stringify(meta) });
  await node.until(() => node.log().includes("requires by-reference"), "it to hold");
});
