import { printMachine } from "./table.js";

/** Runs the parts that the command line names, or all of them. */
export async function runParts(parts: Readonly<Record<string, () => void | Promise<void>>>): Promise<void> {
  const asked = process.argv.slice(2);
  const unknown = asked.find((part) => !Object.hasOwn(parts, part));
  if (unknown !== undefined) {
    console.error(`There is no part "${unknown}". Choose from: ${Object.keys(parts).join(", ")}.`);
    process.exit(2);
  }
  printMachine();
  for (const [part, run] of Object.entries(parts)) if (asked.length === 0 || asked.includes(part)) await run();
}
