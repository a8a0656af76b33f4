// What a release stored in the middle of a rollout opens whole, and this checkout carries the rollout on.
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { FAILS } from "../support/agents.js";
import { breaksBetween } from "./breaks.js";
import { CURRENT, RELEASES, releasesSince, type Version } from "./releases.js";
import { nodeFlags, PROBE } from "./scenarios/agents.js";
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

const NODES = ["node-1", "node-2"];
const BRISK = "--bake 0s --max-in-flight 1";

/** Both sessions, and the release's agents on v1. They keep running when this checkout takes over. */
async function fleetOf(release: Version) {
  const sessions = sessionsOf(release);
  const { released } = sessions;
  const { old: v1 } = await released.json(`init v1 --stages 100 ${BRISK}`);
  const hooks = `${PROBE} --reload 'while [ -e stalled ]; do sleep 0.1; done'`;
  const agents = NODES.map((node) => released.start(`agent ${nodeFlags(node)} ${hooks} --report-every 1s`));
  const reports = () => NODES.map((node) => released.read(`store/reports/kubelet-default/${node}.json`));
  const untilReported = (side: string) =>
    agents[0].until(
      () => reports().every((text) => text.includes('"ready"') && text.includes(`"${side}"`)),
      "their reports",
    );
  await untilReported("old");

  const running = () => NODES.map((node) => released.read(`${node}/target/app.conf`).trim());
  const stall = join(released.cwd, "stalled");
  return {
    ...sessions,
    v1,
    running,
    untilReported,
    untilRunning: (text: string) => agents[0].until(() => running().every((each) => each === text), text),
    async promote(files: string) {
      await released.text(`start ${files}`);
      return JSON.parse(await released.text("run --json")).old;
    },
    /** Has the release type this line, and kills it when the first node has these files and is still reloading. */
    async killHalfWay(line: string, text: string) {
      writeFileSync(stall, "");
      const command = released.start(line);
      await command.until(() => running().includes(text), "the first node");
      await command.stop("SIGKILL");
      rmSync(stall);
      expect(running().filter((each) => each === text)).toHaveLength(1);
    },
    /** Has Git ask for this text as app.conf. */
    commit(text: string) {
      const metadata = {
        name: "desired",
        namespace: "kube-system",
        labels: { "hashroll.io/feeds": "kubelet-default" },
      };
      const desired = { apiVersion: "v1", kind: "ConfigMap", metadata, data: { "app.conf": text } };
      writeFileSync(join(released.cwd, "store/desired.yaml"), JSON.stringify(desired));
    },
  };
}

/** Runs a controller until it has turned down what Git asks for. */
async function expectGitRefused({ start, text }: Session) {
  const status = async () => JSON.parse(await text("status --json"));
  const before = await status();
  const controller = start("controller");
  await controller.until(async () => (await status()).git.outcome !== "pending", "an answer to Git");
  await controller.stop();
  const { git, ...after } = await status();
  expect(after).toMatchObject({ phase: "stable", old: before.old, attempt: before.attempt });
  expect(["refused", "rolled-back", "reverted"]).toContain(git.outcome);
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

  test("a paced rollback that was killed is finished", async () => {
    const { released, current, killHalfWay, untilReported, untilRunning, running, expectSameAnswers } =
      await fleetOf(release);
    await released.text("start v2");
    await released.text("advance --to 100 --now");
    // A node that still reports the old side needs no slice to go back.
    await untilReported("new");
    await killHalfWay("rollback --paced", "v1");
    await expectSameAnswers("history", "diff");
    expect(await current.json("status")).toMatchObject({ phase: "paused" });

    // A driver goes on down, and never takes this for a pause that it may resume.
    expect(await current.json("run", 4)).toMatchObject({ ending: "rolled-back", percent: 0 });
    await untilRunning("v1");
    await current.text("retry");
    await current.text("run");
    expect(running()).toEqual(["v2", "v2"]);
  });

  test("a rollout at an approval waits for it, and needs only the one", async () => {
    const { released, current, running } = await fleetOf(release);
    await released.text("start v2 --stages 1node,100 --approve 100");
    await released.text("run", 3);
    expect(await current.json("run", 3)).toMatchObject({ ending: "paused", reason: { code: "approval" } });
    expect(running().sort()).toEqual(["v1", "v2"]);
    await current.text("resume");
    await current.text("run");
    expect(running()).toEqual(["v2", "v2"]);
  });

  test("Git does not start a revision that was rolled back and then replaced", async () => {
    const { released, current, commit, untilRunning, running } = await fleetOf(release);
    const stored = () => released.read("store/kubelet-default.yaml");
    const controller = released.start("controller");
    commit(FAILS.probe);
    await controller.until(() => stored().includes('"phase":"rolled-back"'), "a rollback");
    commit("v2");
    await untilRunning("v2");
    await controller.until(() => stored().includes('"phase":"stable"'), "a promotion");
    await controller.stop();
    expect(stored()).toContain('"rejected"');

    // This checkout writes the record in between, so the list must outlive that too.
    await current.text("freeze");
    await current.text("unfreeze");
    commit(FAILS.probe);
    await expectGitRefused(current);
    expect(running()).toEqual(["v2", "v2"]);
  });
});

describe.for(releasesSince("fbfb517"))("what release $name stored in an incident", { timeout: 180_000 }, (release) => {
  test.for(["revert", "run"])("a revert that was killed is finished by %s", async (verb) => {
    const { current, v1, promote, killHalfWay, running, expectSameAnswers } = await fleetOf(release);
    const v2 = await promote("v2");
    await killHalfWay("revert", "v1");
    await expectSameAnswers("history", "diff");
    expect(await current.json("status")).toMatchObject({ phase: "progressing", reverts: v2.revision.slice(0, 12) });
    await current.text("start v3", 3);

    expect(await current.json(verb)).toMatchObject({ phase: "stable", old: { revision: v1.revision } });
    expect(running()).toEqual(["v1", "v1"]);
    expect(await current.json("revert")).toMatchObject({ changed: false });
  });

  test("a revert that was killed and then frozen is finished, and the freeze stays", async () => {
    const { released, current, v1, promote, killHalfWay, running } = await fleetOf(release);
    await promote("v2");
    await killHalfWay("revert", "v1");
    await released.text("freeze");
    expect(await current.json("revert")).toMatchObject({ phase: "stable", old: { revision: v1.revision } });
    expect(running()).toEqual(["v1", "v1"]);
    expect((await current.json("start v3", 3)).error.code).toBe("frozen");
  });

  test("a revision that was marked bad is passed over by undo and revert, and Git does not start it", async () => {
    const { released, current, v1, commit, promote, untilRunning } = await fleetOf(release);
    await promote("v3");
    await released.text("revert --now");
    await untilRunning("v1");
    commit("v3\n");
    await expectGitRefused(current);
    expect(await current.json("revert")).toMatchObject({ changed: false, phase: "stable" });

    await current.text("start v2");
    await current.text("run");
    expect((await current.json("undo --dry-run")).new.revision).toBe(v1.revision);
    expect((await current.json("revert")).old.revision).toBe(v1.revision);
  });

  test("a frozen record with no candidate starts nothing until it is unfrozen, and keeps its strategy", async () => {
    const { released, current, expectSameAnswers } = sessionsOf(release);
    await released.text("init v1 --stages 30,100");
    await released.text("freeze -m 'incident 4711'");
    await expectSameAnswers("status", "history", "list");
    expect((await current.json("start v2", 3)).error.message).toContain("incident 4711");
    await current.text("unfreeze");
    await current.text("start v2");
    expect(await current.json("advance")).toMatchObject({ percent: 30 });
  });

  test.for([
    { when: "while it was rising", lines: ["advance --to 1node --wait", "freeze"], stillPaused: undefined },
    { when: "after a pause", lines: ["advance --to 1node --wait", "pause", "freeze"], stillPaused: "person" },
    { when: "before a pause", lines: ["advance --to 1node --wait", "freeze", "pause"], stillPaused: "person" },
    { when: "at an approval", lines: ["run", "freeze"], stillPaused: "approval" },
  ])("a rollout that was frozen $when", async ({ lines, stillPaused }) => {
    const { released, current, running } = await fleetOf(release);
    await released.text(`start v2 --stages 1node,100 ${stillPaused === "approval" ? "--approve 100" : ""}`);
    for (const line of lines) await released.text(line, line === "run" ? 3 : 0);
    const { frozen, percent } = await released.json("status");
    expect(await current.json("status")).toMatchObject({ phase: "paused", frozen, percent });
    for (const line of ["run", "resume", "advance --to 100 --force"]) await current.text(line, 3);

    await current.text("unfreeze");
    if (stillPaused) {
      expect(await current.json("run", 3)).toMatchObject({ percent, reason: { code: stillPaused } });
      await current.text("resume");
    }
    expect(running().sort()).toEqual(["v1", "v2"]);
    await current.text("run");
    expect(running()).toEqual(["v2", "v2"]);
  });
});
