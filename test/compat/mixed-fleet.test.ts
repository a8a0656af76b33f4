// Roles and drivers are upgraded first, and then agents in any order. So on a cluster that has this checkout's roles and
// policies, a release's agent and this checkout's agent both follow this checkout's drivers.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { VERSION } from "../../engine/base/version.js";
import { newAgent, stopAgents, untilRunning, type TestAgent } from "../support/agents.js";
import { startInstalled } from "../support/installed.js";
import { directoryOf, rollout } from "../support/rollout.js";
import { CURRENT, RELEASES } from "./releases.js";

describe.for(RELEASES)("beside an agent of release $name", { timeout: 180_000 }, (release) => {
  let cluster: Awaited<ReturnType<typeof startInstalled>>;
  const agents: TestAgent[] = [];

  async function type({ script }, line: string, code = 0) {
    const exit = await rollout([...line.split(" "), "--json"], { script, env: { KUBECONFIG: cluster.operator } });
    expect(exit.code, `rollout ${line}\n${exit.stderr}`).toBe(code);
    return exit.json;
  }

  beforeAll(async () => {
    cluster = await startInstalled("--any-record");
    await type(release, `init ${directoryOf({ "app.conf": "first" })} --stages 1node,100 --bake 0s`);
    for (const [name, { script }] of Object.entries({ released: release, current: CURRENT })) {
      await cluster.createNodes([{ name }]);
      const { kubeconfig } = await cluster.agentOn(name);
      const validate = `! grep -rq "not for ${name}" "$ROLLOUT_STAGED_DIR"`;
      agents.push(newAgent(name, { kubeconfig, validate, reportEvery: "1s" }, undefined, script));
    }
    await Promise.all(agents.map((agent) => agent.start()));
  });
  afterAll(() => Promise.all([stopAgents(agents), cluster?.stop()]));

  test.for([
    { starter: CURRENT, flags: "--no-by-reference" },
    { starter: CURRENT, flags: "--by-reference" },
    { starter: release, flags: "--by-reference" },
  ])("both agents take what $starter.name starts with $flags", async ({ starter, flags }) => {
    const files = { "app.conf": `started by ${starter.name} with ${flags}` };
    await type(starter, `start ${directoryOf(files)} ${flags}`);
    expect(await type(CURRENT, "run")).toMatchObject({ ending: "promoted", nodes: { total: 2 } });
    await untilRunning(agents, files);
  });

  test("doctor names the release's agent, and no other", async () => {
    const { checks } = await type(CURRENT, "doctor", 3);
    const faults = checks.filter(({ ok }) => !ok).map(({ message }) => message);
    expect(faults).toEqual([`The agent is older than ${VERSION} on 1 node (released).`]);
  });

  test("the rollout is rolled back when the release's agent fails", async () => {
    const good = agents[0].files();
    await type(CURRENT, `start ${directoryOf({ "app.conf": "not for released" })}`);
    expect(await type(CURRENT, "run", 4)).toMatchObject({
      ending: "rolled-back",
      reason: { message: expect.stringContaining("released") },
    });
    await untilRunning(agents, good);
  });

  test("both agents follow a frozen, skipped and reverted record", async () => {
    const good = agents[0].files();
    const bad = { "app.conf": "bad" };
    await type(CURRENT, `start ${directoryOf(bad)} --no-by-reference`);
    await type(CURRENT, "skip current");
    await type(CURRENT, "advance --to 100");
    await type(CURRENT, "freeze");
    await untilRunning(agents, bad);
    await type(CURRENT, "unfreeze");
    await type(CURRENT, "promote");

    await type(CURRENT, "revert --now");
    await untilRunning(agents, good);
  });
});
