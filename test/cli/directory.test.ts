import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bucket, select } from "../../engine/bucket/index.js";
import { VERSION } from "../../engine/base/version.js";
import { ROOT, rollout } from "../support/rollout.js";
import { names, workdir } from "./workdir.js";

const FLEET = "--fleet fleet.txt";

test("a config goes from start to promote, and undo brings the last one back", async () => {
  const { json, run, text } = workdir({ "new/blob.bin": Buffer.from([0xff, 0xfe, 0]) });
  const { old } = await json("init old");
  const started = await json(`start new --salt 7 ${FLEET}`);
  expect(started).toMatchObject({ phase: "progressing", percent: 0, salt: 7, moved: 0 });

  const selected = names(200).filter((name) => select(name, { salt: 7, percent: 25 }) === "new");
  const planned = await json(`plan --to 25% ${FLEET}`);
  expect({ ...planned, changing: planned.changing.toSorted() }).toMatchObject({
    from: 0,
    to: 25,
    changing: selected.toSorted(),
  });
  const advanced = await run(`advance --to 25 ${FLEET}`);
  expect(advanced.stdout).toContain("kube-system/kubelet-default in directory cluster");
  expect(advanced.stdout).toContain(`Moves ${selected.length} nodes`);
  expect(await json(`status ${FLEET}`)).toMatchObject({
    name: "kubelet-default",
    namespace: "kube-system",
    phase: "progressing",
    percent: 25,
    salt: 7,
    old,
    new: started.new,
    nodes: { total: 200, old: 200 - selected.length, new: selected.length },
  });
  expect(await json(`which ${selected[0].toUpperCase()}`)).toMatchObject({
    node: selected[0],
    bucket: bucket(selected[0], 7),
    side: "new",
  });
  expect((await run("diff")).stdout).toMatch(/-workers: 1\n\+workers: 2/);

  await json("advance --to 100%");
  expect(await json("promote")).toMatchObject({ phase: "stable", percent: 0, old: started.new, new: null });
  expect(await json("undo")).toMatchObject({ percent: 0, new: { revision: old.revision } });
  expect(text()).toMatch(/old\.blob\.bin: ['"]?\/\/4A/);
  expect((await json("history")).events.map(({ action }) => action).join()).toBe(
    "init,start,advance,advance,promote,undo",
  );
});

test("exit codes: the same target is done, and a lower one, a pause or another's candidate is refused", async () => {
  const { json, run, text } = workdir();
  const { new: candidate } = await json("start new");
  await json("advance --to 25%");
  const before = text();
  const outcomes = await Promise.all(
    [
      "advance --to 25%",
      "advance --to 10%",
      "advance --to 50% --expect 0000",
      "start old",
      "init old",
      "promote",
      "retry",
      `advance --to 50% --dry-run --expect ${candidate.revision}`,
      "rollback --dry-run",
      "start old --replace --dry-run",
    ].map((line) => run(line)),
  );
  expect(outcomes.map(({ code }) => code)).toEqual([0, 3, 3, 3, 3, 3, 3, 0, 0, 0]);
  for (const { stderr } of outcomes.filter(({ code }) => code === 3)) expect(stderr).toMatch(/\nnext: .*rollout .*\n$/);
  expect(text()).toBe(before);

  await json("pause");
  expect(await run("advance")).toMatchObject({ code: 3, stderr: expect.stringContaining("next: rollout resume") });
  expect(await json("rollback")).toMatchObject({ phase: "rolled-back", percent: 0, new: candidate });
  expect(await json("retry")).toMatchObject({ phase: "progressing", percent: 0 });
});

test("each candidate gets a fresh salt, and one equal to the old side needs --reapply", async () => {
  const { json, run } = workdir();
  await json("init old");
  expect(await run("start old")).toMatchObject({ code: 3, stderr: expect.stringContaining("--reapply") });
  const salts = [(await json("start old --reapply")).salt, (await json("start new")).salt];
  expect(salts[0]).not.toBe(salts[1]);
});

test("a stage that selects nobody says so, and names the first percentage that selects one", async () => {
  const { json, run } = workdir({ "three.txt": "a\nb\nc\n" });
  const lowest = (salt) => Math.min(...["a", "b", "c"].map((name) => bucket(name, salt)));
  const salt = [...Array(50).keys()].find((each) => lowest(each) >= 100_000);
  await json(`start new --salt ${salt}`);
  const { stdout } = await run("advance --to 10% --fleet three.txt");
  expect(stdout).toContain("0 of 3");
  expect(stdout).toContain(`${(lowest(salt) + 1) / 10_000}%`);
  expect(await json("advance --to 2nodes --fleet three.txt")).toMatchObject({ nodes: { new: 2 } });
});

test("a record of a later format says to upgrade, and still rolls back", async () => {
  const { json, run, edit, text } = workdir();
  await json("start new");
  await json("advance --to 50");
  edit((data) => (data["rollout.json"] = '{"format":2,"novel":true}'));
  for (const line of ["status", "advance", "start old --replace"])
    expect(await run(line)).toMatchObject({ code: 3, stderr: expect.stringContaining("Upgrade hashroll") });
  expect(await json("rollback")).toMatchObject({ percent: 0 });
  expect(text()).toMatch(/percent: ['"]0['"][^]*"format":2,"novel":true/);
});

test("an edited side blocks advance but not rollback, and start --replace seals it again", async () => {
  const { json, run, edit } = workdir();
  await json("init old");
  await json("start new");
  await json("advance --to 50");
  edit((data) => (data["new.app.yaml"] = "workers: 99\n"));
  expect(await run("advance")).toMatchObject({ code: 3, stderr: expect.stringContaining("edited in place") });
  expect(await json("rollback --fleet missing.txt")).toMatchObject({ percent: 0 });
  await json("start new --replace");
  expect(await json("advance")).toMatchObject({ percent: 1 });
});

test("percentages as people type them, with what was understood echoed", async () => {
  const { json, run } = workdir();
  const started = await run(["start", "new", "--stages", "0.25; 12,5 %; 3 nodes"]);
  expect(started.stdout).toContain("Stages: 0.25%, 12.5%, 3nodes, 100%.");
  expect(started.stderr).toContain("0.25 is read as 0.25%");
  expect((await run("advance --to 0.25")).stderr).toContain("For 25%, write 25%");
  expect(await json("advance --to 12,5%")).toMatchObject({ percent: 12.5 });
  expect((await run(["advance", "--to", "25 %", "--json"])).json).toMatchObject({ percent: 25 });
});

test("buckets prints a name, a tab and a bucket, and needs no record", async () => {
  const { code, stdout } = await rollout(["buckets", "--fleet", "-", "--salt", "4294967295"], {
    input: "Rack7-B\r\nnode-2\r\n",
  });
  expect(code).toBe(0);
  expect(stdout).toBe(["rack7-b", "node-2"].map((name) => `${name}\t${bucket(name, 2 ** 32 - 1)}\n`).join(""));
});

test("the environment names the record, and flags outrank it", async () => {
  const { run, cwd } = workdir();
  const env = { ROLLOUT_NAME: "gpu", ROLLOUT_NAMESPACE: "nodes" };
  expect((await run("init old --json", env)).json).toMatchObject({ name: "gpu", namespace: "nodes" });
  expect((await run("init old --json --name edge --dir other", env)).json).toMatchObject({ name: "edge" });
  expect(existsSync(join(cwd, "other/edge.yaml"))).toBe(true);
  expect((await run("list", env)).stdout).toMatch(/nodes\/gpu\s+stable/);
});

test("escape codes in a config or a reason never reach the terminal", async () => {
  const { json, run } = workdir({ "new/motd": "\u001b]0;owned\u0007\u009b2J\n" });
  await json("start new");
  await run(["pause", "--reason", "\u001b[2Jwiped"]);
  const outputs = await Promise.all(["diff", "status", "history", "which \u001b[31m", "\u001b[31m"].map((l) => run(l)));
  for (const { stdout, stderr } of outputs) expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n\t]/u);
  expect(outputs[0].stdout).toContain("owned");
  expect(outputs[1].stdout).toContain("wiped");
});

test("--version is the package's", async () => {
  const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  expect([VERSION, (await rollout(["--version"])).stdout.trim()]).toEqual([version, version]);
});

test("help leads with a newcomer's verbs, and then the three ways back", async () => {
  const { stdout } = await workdir().run("--help");
  const lines = stdout.split("\n\n").slice(2, 4).join("\n").split("\n");
  const firstWords = "Start demo install inventory plan apply status Go rollback revert undo";
  expect(lines.map((line) => line.trim().split(" ")[0]).join(" ")).toBe(firstWords);
});

test("progress speaks of nodes and stages, and of no salt, odd percentage or move of no nodes", async () => {
  const { run } = workdir();
  let said = "";
  for (const line of ["start new --stages 13nodes --bake 0s --evidence none", "freeze", "unfreeze", "status", "run"])
    said += (await run(`${line} ${FLEET}`)).stdout;
  expect(said).toMatch(/13 nodes → 200 nodes[^]*stage 1\/2 +Moving to 13 of 200 nodes/);
  expect(said).not.toMatch(/salt|\d\.\d+%|Moves 0/);
});
