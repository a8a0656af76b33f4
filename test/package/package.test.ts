import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { VERSION } from "../../engine/base/version.js";
import { installPacked } from "../support/packed.js";
import { runProcess } from "../support/processes.js";
import { ROOT } from "../support/rollout.js";

let packed;
beforeAll(async () => (packed = await installPacked()));
const devTool = (name, args, cwd = ROOT) => runProcess(join(ROOT, "node_modules/.bin", name), args, { cwd });

test.for(["rollout", "kubectl-hashroll"])("it gives the %s command, at the package's version", async (command) => {
  const { version } = JSON.parse(readFileSync(join(packed.installed, "package.json"), "utf8"));
  expect(VERSION).toBe(version);
  expect((await runProcess(join(packed.bin, command), ["--version"])).stdout).toBe(`${version}\n`);
});

test("it has a changelog that begins with its version", () => {
  const [newest] = /^## .*/m.exec(readFileSync(join(packed.installed, "CHANGELOG.md"), "utf8"));
  expect(newest).toBe(`## ${VERSION}`);
});

test("a typed program compiles against every entry point, and runs", async () => {
  const program = `
    import { bucket, Fleet, select } from "hashroll";
    import { advance, connect, start, type Written } from "hashroll/engine";
    import { plural } from "hashroll/format";
    const side: "old" | "new" = select("node-1", { salt: 7, percent: 25 });
    // @ts-expect-error a salt is a number
    void (() => bucket("node-1", "7"));
    const target = await connect({ dir: "store", fleet: [{ name: "node-1", labels: {} }] });
    await start(target, new Map([["a.txt", new Uint8Array([1])]]), { salt: 7 });
    const { moved }: Written = await advance(target, { to: 25 });
    console.log(side, Fleet.from(["node-1"]).buckets(7)[0], plural(moved ?? 0, "node"));`;
  writeFileSync(join(packed.project, "main.ts"), program);
  const flags = ["--strict", "--module", "nodenext", "--target", "es2022", "--types", "node", "main.ts"];
  expect(await devTool("tsc", flags, packed.project)).toMatchObject({ code: 0, stdout: "" });
  const { stdout, stderr } = await runProcess(process.execPath, ["main.js"], { cwd: packed.project });
  expect(stdout, stderr).toBe("new 172136 1 node\n");
});

test("publint and Are the Types Wrong find nothing", async () => {
  const lint = await devTool("publint", ["--strict", packed.tarball]);
  expect(lint.code, lint.stdout + lint.stderr).toBe(0);
  const types = await devTool("attw", [packed.tarball, "--profile", "esm-only", "--no-definitely-typed"]);
  expect(types.code, types.stdout + types.stderr).toBe(0);
});
