import { readInputFile } from "../../engine/adapters/host/input-file.js";
import { parseFleetFile } from "../../engine/fleet/file/parse.js";
import type { FleetNode } from "../../engine/fleet/node.js";
import { LIMITS } from "../../engine/base/limits.js";
import type { Terminal } from "../render/terminal.js";

export async function readFleet(path: string, err: Terminal): Promise<FleetNode[]> {
  const { nodes, notes } = parseFleetFile(
    await readInputFile(path, LIMITS.fleetFileBytes),
    path === "-" ? "Standard input" : path,
  );
  err.print(notes.map((note) => `note: ${note}`));
  return nodes;
}
