import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/rollout.js";

const BLOCK_OR_SPAN = /```sh\n([^]*?)\n```|`([^`]+)`/g;
/** A whole command, or the tail of one, such as `run --max-missing 2`, which nobody could type as it stands. */
const COMMAND = /^(rollout|kubectl) |^[a-z]+ --/;

function commandsIn(text: string): string[] {
  return [...text.matchAll(BLOCK_OR_SPAN)].flatMap(([, block, span]) => block ?? (COMMAND.test(span) ? span : []));
}

/**
 * Every command in the runbook, by where it is printed: the heading, then for a table the row's first cell, then its
 * number if that place has several. For example "It is paused / It looks like an outage #2".
 */
export function runbookCommands(): Map<string, string> {
  const printed = new Map<string, string>();
  const add = (place: string, text: string) => {
    const commands = commandsIn(text);
    commands.forEach((command, index) => printed.set(commands.length > 1 ? `${place} #${index + 1}` : place, command));
  };
  for (const section of readFileSync(join(ROOT, "docs/runbook.md"), "utf8").split(/^#+ /m)) {
    const [heading, ...lines] = section.split("\n");
    const rows = lines.filter((line) => line.startsWith("|"));
    for (const row of rows) add(`${heading} / ${row.split("|")[1].trim()}`, row);
    add(heading, lines.filter((line) => !rows.includes(line)).join("\n"));
  }
  return printed;
}
