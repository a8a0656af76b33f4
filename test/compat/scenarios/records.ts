// The verbs that write and read a record, by hand and with no agents.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { Scenario } from "../session.js";

const FLEET = "--fleet fleet.csv";
const CHECKS = "--preset kubelet --allow-field staticPodPath --schema any.json";
export const EVERY_STRATEGY_FLAG =
  "--strategy careful.yaml --stages 2nodes,30,60 --approve 60 --bake 3m --deadline 7m --max-in-flight 20% " +
  "--max-failures 2 --max-missing 5% --paced-rollback --window 'Mon-Fri 09:00-17:00' --time-zone Europe/Berlin " +
  "--evidence none --spread pool";

export const RECORDS: Record<string, Scenario> = {
  async "a rollout by hand"({ json, write, read }) {
    await write(`init v1 ${FLEET}`);
    const started = await write(`start v2 --salt 7 ${FLEET}`);
    const ours = `--expect ${started.new.revision} ${FLEET}`;
    await json(`plan ${FLEET}`);
    await json(`plan --to 25% ${FLEET}`);
    await write(`advance --to 3nodes ${ours}`);
    await write(`pause --reason 'a closer look' ${ours}`);
    expect(read("store/kubelet-default.yaml")).toContain("a closer look");
    await json("advance", 3);
    await write(`resume ${ours}`);
    await write(`advance --to 60% --now ${FLEET}`);
    await json(`status ${FLEET}`);
    await json("which NODE-3");
    await json("diff");
    await write(`rollback --to 5% --now ${ours}`);
    await write("rollback --paced --reason 'too slow'");
    expect(read("store/kubelet-default.yaml")).toContain("too slow");
    await write(`retry ${ours}`);
    await write("advance --to 100 --force");
    await write(`promote --force ${ours}`);
    await write("undo --salt 8");
    await json("history");
    await json("list --all-namespaces");
  },

  async "dry runs and refusals"({ json, write, read, cwd }) {
    await json("status", 1);
    await json("init v1 --dry-run --force --expect 0000", 3);
    await write("start v1 --salt 7");
    await write("advance --to 100");
    const before = read("store/kubelet-default.yaml");
    for (const verb of ["advance", "pause", "resume", "rollback", "promote", "start v2 --replace --now --salt 8"])
      await json(`${verb} --dry-run`);
    await json(`run --dry-run ${EVERY_STRATEGY_FLAG} ${FLEET}`);
    await json("retry --dry-run", 3);
    await json("init v1", 3);
    await json("start v2 --expect 0000", 3);
    await json("run --expect 0000", 3);
    await json("advance --to 10", 3);
    await json("advance --to many", 2);
    await json("start nowhere", 2);
    expect(read("store/kubelet-default.yaml")).toBe(before);

    writeFileSync(join(cwd, "store/kubelet-default.yaml"), before.replace('"format":1', '"format":99'));
    await json("advance", 3);
    await json("list -A");
    await json("rollback");
  },

  async "strategy, scope and check flags"({ json, write, cwd }) {
    writeFileSync(join(cwd, "any.json"), "{}");
    const candidate = `--replace --now --reapply --auto --save-strategy ${EVERY_STRATEGY_FLAG} ${FLEET}`;
    const { old } = await write(`init risky ${CHECKS} ${EVERY_STRATEGY_FLAG} --selector pool=gpu ${FLEET}`);
    const second = await write(`start risky --salt 1 ${CHECKS} ${candidate} --by-reference --selector pool=cpu`);
    const undo = `undo --revision ${old.revision} --salt 2`;
    await write(`${undo} ${candidate} --no-by-reference --selector pool=gpu --expect ${second.new.revision}`);
    await write(
      "start v2 --salt 3 --replace --no-by-reference --strategy careful.yaml -l pool=cpu --allow-field staticPodPath",
    );
    await write(`${undo} --replace --reapply --by-reference --group`);
    await json(`${undo} --replace --reapply --dry-run -l pool=cpu`);
    await json("start v1 --salt 1 --name other --group");
    await json("init v1 --name third --group");
    await json("init v1 --name fourth -l pool=gpu --namespace team --dir elsewhere");
    await json("list -n team --dir elsewhere");
  },

  async "verbs that need no record"({ json, text, note }) {
    await json(`buckets --salt 7 ${FLEET}`);
    note("buckets as text", await text("buckets --salt 4294967295 --fleet -", 0, { input: "Rack7-B\r\nnode-2\n" }));
    await json("lint kubelet");
    await json("lint misspelt", 2);
    await json("lint risky --preset kubelet", 2);
    await json("lint risky --preset kubelet --allow-field staticPodPath");
    await json("lint kubelet --schema schema.json", 2);
    for (const shell of ["bash", "zsh", "fish"]) await json(`completion ${shell}`);
    expect(await text("--version")).toMatch(/^\d+\.\d+\.\d+\n$/);
    expect(await text("-V")).toMatch(/^\d+\.\d+\.\d+\n$/);
    expect(await text("help advance")).toContain("--to");
    for (const flag of ["-h", "--help"]) expect(await text(flag)).toContain("advance");
    await text("no-such-verb", 2);
    await json("status --kubeconfig nowhere --context none", 2);
  },

  async install({ text, note }) {
    const everyFlag =
      "--image registry.example/hashroll:1 --agents mount --record team/gpu --private secret:node-restriction.kubernetes.io/pool=gpu --any-record " +
      "--startup-taint --allow-field staticPodPath --prometheus http://127.0.0.1:9090 --operators ops --viewers all";
    for (const flags of ["", "--agents host --no-controller --record gpu --private secret", everyFlag]) {
      const { items, kind } = JSON.parse(await text(`install ${flags} --json`));
      // An upgrade applies these over the release's, so each object must keep its name. Its rules may change.
      const names = items.map(({ kind, metadata, subjects }) => ({ kind, name: metadata.name, subjects }));
      const pods = items.flatMap(({ spec }) => spec?.template?.spec.containers ?? []);
      const commands = pods.map(({ image, args }) => ({ image, items: args }));
      note(`rollout install ${flags}`, { kind, items: names, commands });
    }
  },
};
