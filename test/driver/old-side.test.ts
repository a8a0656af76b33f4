// Starting again on a record that was deleted, edited or restored never makes a rollback harmful.
import { describe, expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { copyRef } from "../../engine/store/copy.js";
import { filesOf } from "../support/rollout.js";
import { inWorld, MINUTE } from "./world.js";

const running = (world) => [...world.nodes.values()].map((node) => node.runs);
const stored = (world) => world.store.get(world.target.ref);
async function edit(world, data) {
  const configMap = await stored(world);
  world.store.overwrite({ ...configMap, data: { ...configMap.data, ...data } });
}
async function promote(world, text: string, more = {}) {
  await world.start({ stages: [50], bake: "1s" }, more, text);
  expect((await world.run()).ending).toBe("promoted");
}

/** Each leaves the nodes on "good", and the record saying something else. */
const DAMAGE = {
  "deleted with all that hashroll kept beside it": async (world) => {
    for (const configMap of await world.store.list(world.target.ref.namespace)) await world.store.remove(configMap);
  },
  deleted: async (world) => world.store.remove(await stored(world)),
  "edited in its old side": (world) => edit(world, { "old.a": "edited" }),
  "edited in its old side and its rollout.json": (world) => edit(world, { "old.a": "edited", "rollout.json": "{" }),
  "restored from a backup": (world, backup) => world.store.overwrite(backup),
};

function afterDamage(damage: string, story) {
  return inWorld({ size: 3 }, async (world) => {
    const backup = await stored(world);
    await promote(world, "good");
    await world.sleep(MINUTE);
    await DAMAGE[damage](world, backup);
    await world.sleep(MINUTE);
    await story(world);
  });
}

describe.for(Object.keys(DAMAGE))("a record that was %s", (damage) => {
  test.for(["good", "other"])("is started again with %s files, and a rollback returns to what ran before", (text) =>
    afterDamage(damage, async (world) => {
      await world.start({}, { replace: true, reapply: true }, text);
      await world.sleep(MINUTE);
      expect(running(world)).toEqual(["good", "good", "good"]);
      await engine.advance(world.target, { to: 100, wait: true });
      expect(running(world)).toEqual([text, text, text]);
      await engine.rollback(world.target);
      await world.sleep(MINUTE);
      expect(running(world)).toEqual(["good", "good", "good"]);
    }),
  );

  test("gives a node that joins nothing unproven, and is whole again after a promotion", () =>
    afterDamage(damage, async (world) => {
      await world.start({ maxMissing: 1 }, { replace: true, reapply: damage === "deleted" }, "other");
      const late = world.join("late");
      await world.sleep(MINUTE);
      expect(late.runs).toBeUndefined();
      expect((await world.status()).warnings).toEqual([expect.stringMatching(/files of the old side are lost/)]);
      expect((await world.run()).ending).toBe("promoted");
      await world.sleep(MINUTE);
      expect(await world.status()).toMatchObject({ warnings: [], actual: { updated: 4 } });
    }));
});

test("a plain start on a deleted record does not take the old side to be empty", () =>
  afterDamage("deleted with all that hashroll kept beside it", async (world) => {
    await world.start({}, {}, "other");
    await engine.advance(world.target, { to: 100, wait: true });
    await engine.rollback(world.target);
    await world.sleep(MINUTE);
    expect(running(world)).toEqual(["good", "good", "good"]);
  }));

test("nor does an init with no files", () =>
  afterDamage("deleted with all that hashroll kept beside it", async (world) => {
    await expect(engine.init(world.target)).rejects.toMatchObject({ code: "would-change-fleet" });
  }));

test("with no reports to go by, --reapply keeps the files of the nodes that run them", () =>
  afterDamage("deleted", async (world) => {
    world.store.reportsOf(world.target.ref).items.clear();
    await world.start({}, { replace: true, reapply: true }, "good");
    await engine.advance(world.target, { to: 100, wait: true });
    await engine.rollback(world.target);
    await world.sleep(MINUTE);
    expect(running(world)).toEqual(["good", "good", "good"]);
  }));

test("an edited old side is put back from the archive, where that has it", () =>
  inWorld({ size: 3 }, async (world) => {
    await promote(world, "second");
    await promote(world, "old");
    await edit(world, { "old.a": "edited" });
    await engine.start(world.target, filesOf({ a: "third" }), { replace: true });
    expect((await stored(world)).data["old.a"]).toBe("old");
    expect((await world.status()).warnings).toEqual([]);
  }));

test("a record that has lost its copy too is still not made afresh", () =>
  afterDamage("deleted", async ({ store, target, start }) => {
    await store.remove(await store.get(copyRef(target.ref)));
    await expect(start({}, { replace: true }, "other")).rejects.toMatchObject({ code: "deleted" });
    await expect(engine.restore(target)).rejects.toMatchObject({ code: "no-copy" });
  }));

test.for([{ percent: "lots" }, { "rollout.json": "{" }])(
  "a record that %j has broken keeps its selector, its default strategy and its bad configs",
  (damage) =>
    inWorld({ size: 3 }, async (world) => {
      const kept = async () => {
        const { selector, standing, bad } = JSON.parse((await stored(world)).data["rollout.json"]);
        return { selector, standing, bad };
      };
      await promote(world, "bad", { selector: "!windows", saveStrategy: true });
      await engine.revert(world.target);
      const before = await kept();
      expect(before).toMatchObject({ selector: "!windows", standing: { bake: "1s" }, bad: [expect.any(String)] });
      await edit(world, damage);
      await world.start({}, { replace: true }, "other");
      expect(await kept()).toEqual(before);
    }),
);
