// A release's agent stops, at rest or in the middle of a change, and this checkout's agent takes over its node.
import { cpSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { FAILS, newAgent, TOY_SERVICE } from "../support/agents.js";
import { tempDir } from "../support/processes.js";
import { directoryOf, rollout } from "../support/rollout.js";
import { CURRENT, RELEASES, type Version } from "./releases.js";

const OLD = { "a.conf": "old a", "b.conf": "old b", "dropped.conf": "old" };
const NEW = { "a.conf": "new a", "b.conf": "new b", "local.conf": "managed" };
const BAD = { ...NEW, "b.conf": FAILS.probe };
/** The node's own file, which the candidates replace and a rollback must restore. */
const LOCAL = { "local.conf": "the node's own" };

const logTo = (line: string) => `echo ${line} >> "$ROLLOUT_TARGET_DIR/../drains"`;
const HOOKS = { before: logTo("before"), after: logTo("after"), probeTimeout: "0" };

/** A directory with one node and its store, or a copy of another such. */
function site(original?: { home: string }) {
  const home = tempDir("site");
  if (original) cpSync(original.home, home, { recursive: true, verbatimSymlinks: true });
  const dir = join(home, "store");
  return {
    home,
    agent: ({ script }: Version) => newAgent("node-1", { dir, ...HOOKS }, home, script),
    async type({ script }: Version, ...args: string[]) {
      const { code, stderr } = await rollout([...args, "--dir", dir], { script });
      expect(code, stderr).toBe(0);
    },
  };
}

describe.for(RELEASES)("an upgrade from release $name", { timeout: 180_000 }, (release) => {
  /** In each, the release's agent has settled on the old side and has not yet seen any candidate. */
  const sites: Record<string, ReturnType<typeof site>> = {};
  beforeAll(async () => {
    const stable = (sites.stable = site());
    await stable.type(release, "init", directoryOf(OLD));
    writeFileSync(join(stable.agent(release).target, "local.conf"), LOCAL["local.conf"]);
    await stable.agent(release).once();
    for (const [name, files] of Object.entries({ good: NEW, bad: BAD })) {
      sites[name] = site(stable);
      await sites[name].type(release, "start", directoryOf(files));
      await sites[name].type(release, "advance", "--to", "100");
    }
  });

  test.for([
    ["on the old side", "stable", "ready", { ...OLD, ...LOCAL }],
    ["on a candidate", "good", "ready", NEW],
    ["that gave up a candidate", "bad", "failed", { ...OLD, ...LOCAL }],
  ] as const)("a node %s runs no hook and reports the same", async ([, name, state, files]) => {
    const here = site(sites[name]);
    const released = await here.agent(release).once();
    const node = here.agent(CURRENT);
    const hooksRun = () => [node.reloads(), node.lines("drains")];
    const before = hooksRun();

    const { message, ...condition } = released.json;
    expect(await node.once()).toMatchObject({ code: released.code, json: { ...condition, state } });
    expect([node.files(), node.loaded(), hooksRun()]).toEqual([files, files, before]);
  });

  test("a node that has lost its record holds, and still knows the way back", async () => {
    const here = site(sites.good);
    await here.agent(release).once();
    const node = here.agent(CURRENT);
    const reloads = node.reloads();
    const record = join(here.home, "store/kubelet-default.yaml");
    rmSync(record);
    expect([(await node.once()).code, node.files(), node.reloads()]).toEqual([3, NEW, reloads]);

    writeFileSync(record, "data: {percent: 0, rollout.json: broken}");
    await node.once();
    expect(node.loaded()).toEqual({ ...OLD, ...LOCAL });
  });

  test("a change that was cut short at any write is finished", async () => {
    const preload = `--require ${join(import.meta.dirname, "die-at-rename.cjs")}`;
    let mixed = 0;
    for (let at = 1; ; at++) {
      const here = site(sites.good);
      const { signal } = await here.agent(release).once({}, { env: { NODE_OPTIONS: preload, DIE_AT_RENAME: `${at}` } });
      if (signal === null) break;
      const node = here.agent(CURRENT);
      if (node.files()["a.conf"] === "new a" && node.files()["b.conf"] === "old b") mixed++;
      const { code } = await node.once();
      expect([code, node.files(), node.loaded()], `rename ${at}`).toEqual([0, NEW, NEW]);
      expect(node.lines("drains").at(-1), `rename ${at}`).toBe("after");
    }
    expect(mixed, "deaths that left files of both sides").toBeGreaterThan(0);
  });

  test.for([
    ["before", "good", 0, NEW],
    ["reload", "good", 0, NEW],
    ["after", "good", 0, NEW],
    ["reload", "bad", 4, { ...OLD, ...LOCAL }],
  ] as const)("killed in its %s hook, with a %s candidate", async ([hook, name, code, files]) => {
    const here = site(sites[name]);
    const marker = join(here.home, "stuck");
    const stuck = `touch ${marker}; while [ -e ${marker} ]; do sleep 0.1; done`;
    onTestFinished(() => rmSync(marker, { force: true }));
    const old = here.agent(release);
    const exit = old.start({ [hook]: `${{ ...TOY_SERVICE, ...HOOKS }[hook]}; ${stuck}` }).catch(() => "killed");
    await old.until(() => existsSync(marker), "the hook");
    await old.stop("SIGKILL");
    await exit;
    rmSync(marker);

    const node = here.agent(CURRENT);
    expect([(await node.once()).code, node.files(), node.loaded()]).toEqual([code, files, files]);
    expect(node.lines("drains").at(-1), "a drained node is let back").toBe("after");
  });
});
