// executable.js [OUTPUT]: the command as one file that needs no Node.js, for this machine's architecture.
import { resolve } from "node:path";
import { inScratchFolder } from "./scratch.js";
import { bundleForNode, THIS_ARCHITECTURE, writeExecutable } from "./single-file.js";

const output = resolve(process.argv[2] ?? "build/rollout");
await inScratchFolder(async (work) => {
  const { blob } = await bundleForNode(work);
  await writeExecutable({ blob, architecture: THIS_ARCHITECTURE, output, work });
});
console.log(output);
