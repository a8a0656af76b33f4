// `npm run simulate` and `npm run explore`: bundles the file that is named first, and runs it with the other arguments.
import { spawnSync } from "node:child_process";
import { bundleSimulation } from "./bundled.js";

const [entry, ...rest] = process.argv.slice(2);
const args = ["--enable-source-maps", await bundleSimulation(entry), ...rest];
process.exitCode = spawnSync(process.execPath, args, { stdio: "inherit" }).status ?? 1;
