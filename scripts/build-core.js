// Compiles core-as/ and embeds each module in a source file, so that it loads with no file access and no await.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import asc from "assemblyscript/asc";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const MODULES = ["bucket", "search"];

async function compile(name) {
  let binary;
  const { error, stderr } = await asc.main(
    [`core-as/${name}.ts`, "--baseDir", ROOT, "--config", "asconfig.json", "--outFile", "core.wasm"],
    { writeFile: (_path, contents) => void (binary = contents) },
  );
  if (error) throw new Error(`core-as/${name}.ts does not compile:\n${stderr.toString()}`, { cause: error });
  return binary;
}

export async function buildCore() {
  for (const name of MODULES) {
    const base64 = Buffer.from(await compile(name)).toString("base64");
    writeFileSync(
      `${ROOT}engine/bucket/${name}.generated.ts`,
      `// Built from core-as/${name}.ts by scripts/build-core.js.\nexport const WASM_BASE64: string = "${base64}";\n`,
    );
  }
}
