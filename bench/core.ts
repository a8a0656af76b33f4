// Prints the tables of docs/performance.md. `npm run bench -- peers salt` runs only those parts.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildNative } from "./core/native.js";
import { saltSearch } from "./core/salt.js";
import { acrossSizes } from "./core/scale.js";
import { againstNative, againstPeers } from "./core/speed.js";
import { printMachine } from "./table.js";

function native(): void {
  const directory = mkdtempSync(join(tmpdir(), "hashroll-bench-"));
  try {
    const nativeJob = buildNative(directory);
    if (nativeJob) againstNative(nativeJob);
  } finally {
    rmSync(directory, { recursive: true });
  }
}

const PARTS = new Map(Object.entries({ peers: againstPeers, native, scale: acrossSizes, salt: saltSearch }));

const asked = process.argv.slice(2);
const unknown = asked.find((part) => !PARTS.has(part));
if (unknown !== undefined) {
  console.error(`There is no part "${unknown}". Choose from: ${[...PARTS.keys()].join(", ")}.`);
  process.exit(2);
}

printMachine();
for (const [part, run] of PARTS) if (asked.length === 0 || asked.includes(part)) run();
