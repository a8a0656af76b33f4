import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { select } from "../../engine/bucket/index.js";
import { openRecord, V1, V2 } from "../agent/records.js";
import { describeUnavailable } from "../support/describe-with.js";
import { installPacked } from "../support/packed.js";
import { runProcess, startProcess } from "../support/processes.js";
import { directoryOf, ROOT } from "../support/rollout.js";
import { howToGet, installDebianPackages } from "../support/tools.js";

/** Debian's, for which python3-xxhash is built. */
const PYTHON = "/usr/bin/python3";
let cwd, bin;
beforeAll(async () => {
  const packed = await installPacked();
  [cwd, bin] = [packed.project, packed.bin];
  cpSync(join(packed.installed, "examples"), join(cwd, "examples"), { recursive: true });
});

test("a service follows a record, and a program drives it through a gate of its own", async () => {
  writeFileSync(join(cwd, "config.json"), '{"greeting": "hello"}');
  await runProcess(join(bin, "rollout"), ["init", "config.json", "--dir", "fleet", "--name", "greeter"], { cwd });
  const replicas = ["a", "b"].map((name) =>
    startProcess(process.execPath, ["examples/service.js", "fleet", name], { cwd }),
  );
  onTestFinished(() => Promise.all(replicas.map((replica) => replica.stop())));
  const urls = await Promise.all(
    replicas.map((replica) => replica.until(() => replica.stdout().trim(), "its address")),
  );
  const greetings = () => Promise.all(urls.map(async (url) => (await fetch(url)).text()));
  const drive = async (greeting) =>
    (
      await runProcess(process.execPath, ["examples/own-gate.js", "fleet", JSON.stringify({ greeting }), ...urls], {
        cwd,
      })
    ).stdout;
  await expect.poll(greetings, { timeout: 20_000 }).toEqual(["hello", "hello"]);

  expect(await drive("good morning")).toBe("promoted \n");
  expect(await drive("HEY!")).toMatch(/^rolled-back Gate manners: A replica shouts/);
  expect(await drive(7)).toMatch(/^rolled-back .*greeting must be a string/);
  await expect.poll(greetings, { timeout: 20_000 }).toEqual(["good morning", "good morning"]);
  expect((await replicas[0].stop()).code).toBe(0);
});

const hasXxhash = async () => (await runProcess(PYTHON, ["-c", "import xxhash"])).code === 0;
if (!(await hasXxhash())) installDebianPackages();
const describePython = (await hasXxhash())
  ? describe
  : (title) => describeUnavailable(title, howToGet("python3-xxhash"));

describePython("the Python agent", () => {
  test("agrees with the vectors", async () => {
    const { vectors: buckets } = JSON.parse(readFileSync(join(ROOT, "test/vectors/buckets.json"), "utf8"));
    const program =
      "import agent, json, sys; print([agent.bucket(v['name'], v['salt']) for v in json.load(sys.stdin)])";
    const { stdout } = await runProcess(PYTHON, ["-c", program], {
      cwd: join(cwd, "examples"),
      input: JSON.stringify(buckets),
    });
    expect(JSON.parse(stdout)).toEqual(buckets.map(({ bucket }) => bucket));
  });

  test("takes the side that the library does, and holds on a broken seal", async () => {
    const record = await openRecord();
    await record.init(V1);
    await record.offer({ ...V2, "more.conf": "" }, 25, { salt: 7 });
    const { data } = await record.target.store.get(record.target.ref);
    const ask = (node, keys = data) => runProcess(PYTHON, ["examples/agent.py", node, directoryOf(keys)], { cwd });
    for (const node of ["node-1", "node-2", "node-3", "node-4"])
      expect((await ask(node)).stdout).toMatch(new RegExp(`^${select(node, { salt: 7, percent: 25 })} app.conf`));
    expect((await ask("node-1", { ...data, "new.app.conf": "edited" })).stderr).toContain("holding");
  });
});
