// Prints the tables of docs/contributing/performance.md. `npm run bench -- peers salt` runs only those parts.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildNative } from "./core/native.js";
import { saltSearch } from "./core/salt.js";
import { acrossSizes } from "./core/scale.js";
import { againstNative, againstPeers } from "./core/speed.js";
import { templates } from "./core/templates.js";
import { runParts } from "./parts.js";

function native(): void {
  const directory = mkdtempSync(join(tmpdir(), "hashroll-bench-"));
  try {
    const nativeJob = buildNative(directory);
    if (nativeJob) againstNative(nativeJob);
  } finally {
    rmSync(directory, { recursive: true });
  }
}

await runParts({ peers: againstPeers, native, scale: acrossSizes, salt: saltSearch, templates });
