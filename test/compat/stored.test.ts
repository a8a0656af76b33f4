// What a release stored in the middle of a rollout opens whole, and this checkout carries the rollout on.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { breaksBetween } from "./breaks.js";
import { CURRENT, RELEASES, type Version } from "./releases.js";
import { nodeFlags } from "./scenarios/agents.js";
import { newSession, type Session } from "./session.js";

/** A release's session and this checkout's, on one store. */
function sessionsOf(release: Version) {
  const [released, current] = [newSession(release), newSession(CURRENT)];
  current.env.ROLLOUT_DIR = join(released.cwd, "store");
  onTestFinished(async () => void (await Promise.all([released.end(), current.end()])));
  return {
    released,
    current,
    async expectSameAnswers(...lines: string[]) {
      for (const line of lines) {
        const [was, is] = await Promise.all([released.json(line), current.json(line)]);
        expect(breaksBetween(was, is), line).toEqual([]);
      }
    },
  };
}

/** An agent that has reported once, and will not be missed for half an hour. */
async function startReporting({ start, read }: Session, node: string) {
  const agent = start(`agent ${nodeFlags(node)} --report-every 10m`);
  await agent.until(() => read(`store/reports/kubelet-default/${node}.json`).includes('"ready"'), "its report");
  return agent;
}

describe.for(RELEASES)("what release $name stored", { timeout: 180_000 }, (release) => {
  test("a record in mid-bake, with its history, revisions, ledger and reports", async () => {
    const { released, current, expectSameAnswers } = sessionsOf(release);
    const { old } = await released.json("init v1");
    await released.text("start v2 --by-reference");
    await released.text("advance --to 100");
    await released.text("promote");
    await released.text("start v3 --stages 100 --bake 1h");
    await startReporting(released, "node-1");
    const driver = released.start("run");
    await driver.until(
      () => released.read("store/state/hashroll.ledger.kubelet-default.yaml").includes("awaited"),
      "a bake",
    );
    const bakeClock = () => /"baking":"[^"]+"/.exec(released.read("store/kubelet-default.yaml"))[0];
    const began = await driver.until(bakeClock, "the bake's clock");
    await driver.stop("SIGKILL");

    expect(existsSync(join(released.cwd, "store/state/hashroll.history.kubelet-default.yaml"))).toBe(true);
    await expectSameAnswers("status", "history", "diff", "which node-1", "plan --to 100", "list");

    const next = current.start("run");
    await next.until(() => /baking/i.test(next.output()), "the bake to go on");
    await next.stop();
    expect(bakeClock()).toBe(began);

    await current.text("rollback");
    expect((await current.json("undo")).new).toEqual(old);
    await expectSameAnswers("history", "diff");
  });

  test("a paced rollback that was interrupted", async () => {
    const { released, current, expectSameAnswers } = sessionsOf(release);
    await released.text("start v2 --salt 7 --max-in-flight 1");
    await released.text("advance --to 100 --now");
    for (const node of ["node-1", "node-2", "node-3"]) {
      const agent = await startReporting(released, node);
      await agent.stop("SIGKILL");
    }
    // The agents are dead and not yet missed, so the first slice never settles.
    const rollback = released.start("rollback --paced");
    await rollback.until(() => !/percent: .100/.test(released.read("store/kubelet-default.yaml")), "a slice");
    await rollback.stop("SIGKILL");

    expect(released.read("store/kubelet-default.yaml")).toContain('"retreat"');
    await expectSameAnswers("status", "history");
    expect(await current.json("rollback --now")).toMatchObject({ phase: "rolled-back", percent: 0 });
  });
});
