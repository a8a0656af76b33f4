import { quote } from "../../base/text.js";
import { isNameHeading } from "./columns.js";
import { DELIMITERS, splitLine } from "./csv.js";
import { linesOf, type Line } from "./lines.js";
import type { Roster } from "./collector.js";

const PLAIN = /^[^\s",;|]+$/;

/** A line's filled cells, less a trailing comment: a one-column sheet may be saved with quotes and separators. */
export function filledCells(text: string): string[] {
  if (PLAIN.test(text)) return [text];
  const line = text.replace(/\s#.*/, "").trim();
  const delimiter = DELIMITERS.find((candidate) => line.includes(candidate));
  return delimiter === undefined && !line.includes('"') ? [line] : splitLine(line, delimiter ?? ",").filter(Boolean);
}

/** `name`, `Hostname`, `Nodes:` and the like. */
export function isListHeading(text: string): boolean {
  return text.length < 20 && !/\d/.test(text) && (isNameHeading(text) || isNameHeading(text.replace(/s:?$/i, "")));
}

/** A name per line, under a heading or not. */
export function readNameList(text: string, header: Line | undefined, roster: Roster): void {
  const heading = header && filledCells(header.text)[0]?.toLowerCase();
  let first: { name: string; number: number } | undefined;
  let numbered = 0;
  let capitals = 0;
  let count = 0;
  for (const { text: line, number } of linesOf(text, header)) {
    const cells = filledCells(line);
    const name = cells[0] ?? "";
    if (cells.length > 1) {
      const why = `${quote(line.trim())} has ${cells.length} cells, and no header says which is the name`;
      const next = "Give one name per line, or add a header such as `name,zone`. Start a title with #.";
      throw roster.refuse(number, why, next);
    }
    if (heading === undefined && isListHeading(name)) throw headingOrNode(name, number, roster);
    if (heading !== undefined && name.toLowerCase() === heading) {
      roster.note("skipped a repeat of the header.");
      continue;
    }
    roster.add(name, number);
    first ??= { name, number };
    count++;
    if (/\d/.test(name)) numbered++;
    if (name.charAt(0) !== name.charAt(0).toLowerCase()) capitals++;
  }
  // One word alone cannot be told from a host's name.
  if (!header && first && count > 1 && numbered === count - 1 && /^\p{Lu}\D*$/u.test(first.name)) {
    if (capitals > 1) return roster.note(`read ${quote(first.name)} on line ${first.number} as a node, not a title.`);
    const why = `${quote(first.name)} could be a title or a node`;
    const next = "Start it with # if it is a title, or write it in lower case if it is a node.";
    throw roster.refuse(first.number, why, next);
  }
}

export function headingOrNode(text: string, line: number, roster: Roster) {
  const next = `If it is a header, start the lines above it with #. If it is a node, write node/${text}.`;
  return roster.refuse(line, `${quote(text)} could be a header or a node`, next);
}
