import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump, load } from "js-yaml";
import { directoryOf, rollout } from "../support/rollout.js";

export const names = (count: number) => Array.from({ length: count }, (_, index) => `node-${index}`);

/** A working directory with two configs and a fleet file, whose commands keep their record in ./cluster. */
export function workdir(files: Record<string, string | Uint8Array> = {}) {
  const cwd = directoryOf({
    "old/app.yaml": "workers: 1\n",
    "new/app.yaml": "workers: 2\n",
    "fleet.txt": names(200).join("\n"),
    ...files,
  });
  const path = join(cwd, "cluster/kubelet-default.yaml");
  const run = (line: string | string[], env = {}) =>
    rollout(typeof line === "string" ? line.split(" ") : line, { cwd, env: { ROLLOUT_DIR: "cluster", ...env } });
  const text = () => readFileSync(path, "utf8");
  return {
    cwd,
    path,
    run,
    text,
    /** Runs a command that must succeed, and gives its JSON. */
    async json(line: string) {
      const { code, stderr, json } = await run(`${line} --json`);
      if (code !== 0) throw new Error(`rollout ${line} exited with ${code}: ${stderr}`);
      return json;
    },
    /** Changes the record's keys as an editor would. */
    edit(change) {
      const manifest = load(text());
      change(manifest.data);
      writeFileSync(path, dump(manifest));
    },
  };
}
