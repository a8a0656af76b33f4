import { expect, test } from "vitest";
import { unavailable } from "../../engine/base/errors.js";
import { advance, history, init, pause, rollback, start, status } from "../../engine/index.js";
import { directoryOf, filesOf, rollout } from "../support/rollout.js";

/** The same record, with `update` replaced: for faults at the moment of writing. */
function intercepted(target, update) {
  const { store } = target;
  return { ...target, store: Object.create(store, { update: { value: (next) => update(() => store.update(next)) } }) };
}

export function writerContract({ open, flags }) {
  const started = async () => {
    const target = await open();
    await start(target, filesOf({ a: "1" }), { salt: 1 });
    return target;
  };

  test("20 racing commands lose no write that they acknowledged", { timeout: 120_000 }, async () => {
    const target = await open();
    await init(target);
    const race = Array.from({ length: 20 }, (_, index) =>
      rollout(["start", directoryOf({ a: `writer ${index}` }), "--name", target.ref.name, "--json", ...flags()]),
    );
    const results = await Promise.all(race);
    expect(results.map(({ code, stderr }) => code && stderr)).toEqual(Array(20).fill(0));
    const { events } = await history(target);
    expect(events.map(({ seq }) => seq)).toEqual(Array.from({ length: 21 }, (_, index) => index + 1));
    const logged = events.slice(1).map(({ revision }) => revision);
    expect(logged.toSorted()).toEqual(results.map(({ json }) => json.new.revision.slice(0, 12)).sort());
    expect((await status(target)).new.revision).toMatch(logged.at(-1));
  });

  test("an advance that loses the race to a rollback does not replay its write", async () => {
    const target = await started();
    await advance(target, { to: 5 });
    const late = intercepted(target, async (write) => (await rollback(target), write()));
    await expect(advance(late, { to: 25 })).rejects.toMatchObject({ code: "rolled-back" });
    expect(await status(target)).toMatchObject({ percent: 0, phase: "rolled-back" });
  });

  test("an advance that loses the race to another candidate does not move it", async () => {
    const target = await started();
    const late = intercepted(target, async (write) => (await start(target, filesOf({ a: "2" })), write()));
    await expect(advance(late, { to: 25 })).rejects.toMatchObject({ code: "superseded" });
    expect(await status(target)).toMatchObject({ percent: 0 });
  });

  test("a write whose answer is lost happens once", async () => {
    const target = await started();
    const deaf = intercepted(target, async (write) => {
      await write();
      throw unavailable("unknown-outcome", "The answer was lost.");
    });
    expect(await advance(deaf)).toMatchObject({ percent: 1, changed: true });
    await pause(deaf);
    expect((await history(target)).events.map(({ action }) => action)).toEqual(["start", "advance", "pause"]);
  });
}
