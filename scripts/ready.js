// Makes a fresh clone runnable: installs dependencies and builds, each only when its inputs have changed.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

process.chdir(`${import.meta.dirname}/..`);

function digest(paths) {
  const hash = createHash("sha256");
  const files = paths
    .filter((path) => existsSync(path))
    .flatMap((path) =>
      statSync(path).isDirectory() ? readdirSync(path, { recursive: true }).map((name) => join(path, name)) : [path],
    )
    .filter((path) => statSync(path).isFile() && !path.endsWith(".generated.ts"));
  for (const file of files.sort()) hash.update(file).update(readFileSync(file));
  return hash.digest("hex");
}

function refresh(stamp, inputs, command, args) {
  const wanted = digest(inputs);
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
  execFileSync(command, args, { stdio: ["ignore", process.stderr, process.stderr] });
  writeFileSync(stamp, wanted);
}

// An npm that runs this script passes its own settings on, such as --global and --omit=dev.
const HERE = ["--global=false", "--location=project", "--include=dev"];
const INSTALL = ["ci", ...HERE, "--ignore-scripts", "--no-audit", "--no-fund"];

refresh("node_modules/.ready", ["package-lock.json"], "npm", INSTALL);
refresh(
  "build/.ready",
  ["core-as", "engine", "cli", "scripts", "asconfig.json", "tsconfig.json", "package.json", "package-lock.json"],
  process.execPath,
  ["scripts/build.js"],
);
