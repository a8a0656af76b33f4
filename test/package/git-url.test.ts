// Tests reach no registry. So these install a small package that has this one's `prepare`, and a build tool on disk.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { runProcess, tempDir } from "../support/processes.js";
import { ROOT } from "../support/rollout.js";

const repository = tempDir("repository");
const OFFLINE = { npm_config_offline: "true", npm_config_audit: "false", npm_config_cache: tempDir("cache") };

beforeAll(() => {
  const { scripts } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const files = {
    "package.json": JSON.stringify({
      ...{ name: "small", version: "1.0.0", type: "module", bin: { small: "dist/small.js" }, files: ["dist"] },
      scripts: { prepare: scripts.prepare },
      devDependencies: { assemblyscript: "file:tool.tgz" },
    }),
    "tool/package.json": JSON.stringify({ name: "assemblyscript", version: "1.0.0" }),
    "tool/index.js": `module.exports = "#!/usr/bin/env node\\nconsole.log('built');";`,
    "scripts/build.js": `import { mkdirSync, writeFileSync } from "node:fs";
      import program from "assemblyscript";
      for (const folder of ["build", "dist"]) mkdirSync(folder, { recursive: true });
      writeFileSync("dist/small.js", program);`,
  };
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(repository, path)), { recursive: true });
    writeFileSync(join(repository, path), text);
  }
  for (const path of ["scripts/prepare.js", "scripts/ready.js"]) cpSync(join(ROOT, path), join(repository, path));
  const commit = `tar -czf tool.tgz tool && npm install --package-lock-only --ignore-scripts &&
    git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm small`;
  execFileSync("sh", ["-c", commit], { cwd: repository, env: { ...process.env, ...OFFLINE }, stdio: "pipe" });
});

test.for([
  ["--global", {}],
  ["--location=global", { NODE_ENV: "production" }],
] as const)("npm install %s --install-links GIT_URL builds the command, with %j", async ([where, more]) => {
  const prefix = tempDir("prefix");
  const env = { ...OFFLINE, ...more, npm_config_prefix: prefix };
  const args = ["install", where, "--install-links", `git+file://${repository}`];
  const { code, stderr } = await runProcess("npm", args, { cwd: tempDir(), env });
  expect(code, stderr).toBe(0);
  expect((await runProcess(join(prefix, "bin/small"), [])).stdout).toBe("built\n");
});
