// What `start` writes over a damaged record must be safe for agents that know nothing of a lost old side.
import { afterEach, describe, expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { RELEASES } from "../compat/releases.js";
import { newAgent, stopAgents, untilRunning } from "../support/agents.js";
import { tempDir, until } from "../support/processes.js";
import { filesOf } from "../support/rollout.js";

const agents = [];
afterEach(() => stopAgents(agents.splice(0)));

describe.for(RELEASES)("an agent of release $name", ({ script }) => {
  test.for([
    ["deleted", (store, record) => store.remove(record)],
    ["edited", (store, record) => store.update({ ...record, data: { ...record.data, "old.a": "edited" } })],
  ])("goes back to what it ran before the record was %s", async ([how, damage]) => {
    const dir = tempDir();
    const target = await engine.connect({ dir });
    await engine.init(target, filesOf({ a: "good" }));
    agents.push(newAgent("node", { dir, reportEvery: "1s" }, undefined, script));
    await agents[0].start();
    const reportsState = (state) => until(async () => (await engine.which(target, "node")).state === state, state);
    await reportsState("updated");

    await damage(target.store, await target.store.get(target.ref));
    await engine.start(target, filesOf({ a: "other" }), { replace: true, reapply: how === "deleted" });
    await engine.advance(target, { to: 100, wait: true });
    await untilRunning(agents, { a: "other" });
    await engine.rollback(target);
    await reportsState("holding");
    expect(agents[0].files()).toEqual({ a: "good" });
  });
});
