// A config gets one verdict, whoever reads it.
import { join } from "node:path";
import { expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { HEADER } from "../presets/drop-ins.js";
import { filesOf } from "../support/rollout.js";
import { workdir } from "./workdir.js";

const STRATEGY = "hashroll.strategy.yaml";
const manifest = (data, annotations = {}) =>
  JSON.stringify({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "desired", labels: { "hashroll.io/feeds": "gpu" }, annotations },
    data,
  });

test("the strategy beside the files is used, yields to a flag, and never reaches a node", async () => {
  const { json, text } = workdir({
    "k/a.conf": `${HEADER}maxPods: 150\n`,
    [`k/${STRATEGY}`]: "{ stages: [10], bake: 30m }",
  });
  await json("lint k --preset kubelet");
  const stagesOf = ({ stages }) => stages.map(({ stage, bakeMs }) => `${stage} ${bakeMs / 60_000}m`);
  expect(stagesOf((await json("plan k --fleet fleet.txt")).plan)).toEqual(["10% 30m", "100% 30m"]);
  await json("start k --bake 1m");
  expect(stagesOf(await json("status"))).toEqual(["10% 1m", "100% 1m"]);
  expect(text()).not.toContain(STRATEGY);
});

test.for([
  ["stagez", { "a.conf": HEADER, [STRATEGY]: "stagez: [10]" }],
  ["maxPod", { "a.conf": `${HEADER}maxPod: 88\n` }],
  ["imageGCHighThresholdPercent", { "a.conf": `${HEADER}imageGCHighThresholdPercent: 150\n` }],
])("a bad %s is refused in a folder, in a manifest and by the library", async ([word, files]) => {
  const inFolder = Object.entries(files).map(([name, text]) => [`k/${name}`, text]);
  const { run, cwd } = workdir({ ...Object.fromEntries(inFolder), "desired.yaml": manifest(files) });
  for (const line of ["lint k", "lint desired.yaml", "start k", "plan desired.yaml"]) {
    const { code, stdout, stderr } = await run(line);
    expect([2, 3], line).toContain(code);
    expect(stdout + stderr, line).toContain(word);
  }
  const target = await engine.connect({ dir: join(cwd, "cluster") });
  for (const verb of [engine.init, engine.start, engine.apply])
    await expect(verb(target, filesOf(files))).rejects.toThrow(word);
  await expect(engine.status(target)).rejects.toMatchObject({ code: "no-record" });
});

test("a misspelt annotation is refused, since the record would be for every node", () => {
  const files = filesOf({ "d.yaml": manifest({ a: "1" }, { "hashroll.io/selecter": "pool=gpu" }) });
  expect(() => engine.readConfig(files)).toThrow("hashroll.io/selecter");
});

test.for(["", " --by-reference"])("plan, start%s and status name a file that no node gets", async (flag) => {
  const { json } = workdir({
    "k/web.txt": "1",
    "k/gpu.txt": "2",
    "k/hashroll.layout.yaml": "files: [{ match: gpu.txt, when: pool=gpu }, { match: web.txt, when: pool=web }]",
    "web.csv": "name,pool\na,web\n",
    "both.csv": "name,pool\na,web\nb,gpu\n",
  });
  for (const line of [`plan k${flag}`, `start k${flag}`, "plan", "status"])
    expect((await json(`${line} --fleet web.csv`)).warnings.join(), line).toContain(
      "matches: gpu.txt (when: pool=gpu).",
    );
  expect((await json("status --fleet both.csv")).warnings).toEqual([]);
});

test("in --markdown, no text of a file can leave its code block", async () => {
  const { run } = workdir({ "k/a.txt": "```\n@everyone ![x](http://x.example)\n````\n<b>\n" });
  const { code, stdout } = await run("plan k --markdown --fleet fleet.txt");
  expect([code, stdout]).toEqual([0, expect.stringContaining("@everyone")]);
  const outside = stdout.replace(/^(`{3,})\w+\n[^]*?^ {0,3}\1`*$/gm, "");
  expect(outside).not.toMatch(/@everyone|x\.example|<b>/);
});
