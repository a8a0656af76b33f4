import { expect, test } from "vitest";
import { contentBytes } from "../../engine/record/configmap.js";
import { revisionName } from "../../engine/record/revision.js";
import { advance, diff, history, init, promote, revisionOf, rollback, start, undo } from "../../engine/index.js";
import { load } from "../../engine/store/target.js";
import { filesOf } from "../support/rollout.js";

async function release(target, files, options = {}) {
  await start(target, files, { salt: 1, ...options });
  await advance(target, { to: 100 });
  await promote(target);
}
const stored = ({ store, ref }, files) => store.get({ ...ref, name: revisionName(revisionOf(files)) });
const version = (name, number) => filesOf({ [name]: `version ${number}` });

/** Past revisions, large sides and sides held by reference. */
export function revisionContract({ open }) {
  test("bytes that are not text are exact through start, promote and undo", async () => {
    const target = await open();
    const binary = filesOf({ "blob.bin": Uint8Array.of(0xff, 0xfe, 0), "note.txt": "\ufeffa\r\n" });
    await release(target, binary);
    expect((await load(target)).record.files.old).toEqual(binary);
    await release(target, filesOf({ other: "x" }));
    await undo(target);
    expect((await load(target)).record.files.new).toEqual(binary);
  });

  test("keeps the last ten past revisions, immutable, and every event", async () => {
    const target = await open();
    await init(target, version("kept", 0));
    for (let number = 1; number <= 13; number++) await release(target, version("kept", number));
    const { revisions, events } = await history(target);
    expect(revisions.map(({ revision }) => revision)).toEqual(
      [13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3].map((number) => revisionOf(version("kept", number))),
    );
    expect(await stored(target, version("kept", 3))).toMatchObject({ immutable: true });
    expect(await stored(target, version("kept", 2))).toBeUndefined();
    expect(events.map(({ seq }) => seq)).toEqual(Array.from({ length: 40 }, (_, index) => index + 1));
    expect(contentBytes((await load(target)).configMap)).toBeLessThan(8192);
    await expect(undo(target, { revision: revisionOf(version("kept", 2)) })).rejects.toThrow(/last 10 are kept/);
  });

  test("never prunes a revision that another record uses", async () => {
    const [one, other] = [await open(), await open()];
    await release(other, version("shared", 0), { byReference: true });
    await init(one, version("shared", 0));
    for (let number = 1; number <= 12; number++) await release(one, version("shared", number), { byReference: true });
    expect(await stored(one, version("shared", 1))).toBeUndefined();
    await start(other, version("shared", "next"));
    expect(JSON.stringify(await diff(other))).toContain("version 0");
  });

  test("two sides of 400 KiB fit, and two of 600 KiB only by reference", async () => {
    const side = (letter, kib) => filesOf({ big: letter.repeat(kib * 1024) });
    const [fits, large] = [await open(), await open()];
    await init(fits, side("a", 400));
    await release(fits, side("b", 400));

    await init(large, side("a", 600));
    const before = await large.store.get(large.ref);
    await expect(start(large, side("b", 600))).rejects.toMatchObject({
      kind: "input",
      message: expect.stringContaining("614,400 bytes old, 614,400 bytes new"),
      next: expect.stringContaining("--by-reference"),
    });
    expect(await large.store.get(large.ref)).toEqual(before);

    await start(large, side("b", 600), { byReference: true });
    await advance(large, { to: 25 });
    const { configMap, record } = await load(large);
    expect(record.meta.requires).toEqual(["by-reference"]);
    expect(contentBytes(configMap)).toBeLessThan(1200);
  });

  test("a side that is too large by itself, or once escaped, is refused", async () => {
    const target = await open();
    const refusal = { code: "too-large" };
    const [huge, escaping] = ["a".repeat(1_048_577), "\x01".repeat(600_000)].map((big) => filesOf({ big }));
    await expect(start(target, huge, { byReference: true })).rejects.toMatchObject(refusal);
    await expect(start(target, escaping)).rejects.toMatchObject(refusal);
    expect(await target.store.get(target.ref)).toBeUndefined();
  });

  test("a missing revision stops promotion but not rollback", async () => {
    const target = await open();
    await init(target, version("lost", 0));
    await start(target, version("lost", 1), { byReference: true });
    await advance(target, { to: 100 });
    await target.store.remove(await stored(target, version("lost", 1)));
    await expect(promote(target)).rejects.toMatchObject({ code: "revision-missing" });
    expect(await rollback(target)).toMatchObject({ percent: 0, phase: "rolled-back" });
  });
}
