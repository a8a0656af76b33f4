import { LIMITS, parseFleetFile, readInputFile, type FleetNode } from "../../engine/index.js";
import type { Terminal } from "../render/terminal.js";

export async function readFleet(path: string, err: Terminal): Promise<FleetNode[]> {
  const bytes = await readInputFile(path, LIMITS.fleetFileBytes);
  const { nodes, notes } = parseFleetFile(bytes, path === "-" ? "Standard input" : path);
  err.print(notes.map((note) => `note: ${note}`));
  return nodes;
}
