import Papa from "papaparse";
import { listSome } from "../../base/text.js";
import { nameColumn, rowReader } from "./columns.js";
import { isFiller, type Line } from "./lines.js";
import { nodeName, type Roster } from "./collector.js";

export const DELIMITERS = [",", "\t", ";", "|"];

export function splitLine(text: string, delimiter: string): string[] {
  return (Papa.parse<string[]>(text, { delimiter, newline: "\n" }).data[0] ?? []).map(tidy);
}

/** A quote after a space, as in `a, "b"`, is part of the cell to a CSV parser but not to whoever typed it. */
function tidy(cell: string): string {
  const text = cell.trim();
  return text.startsWith('"') && text.endsWith('"') ? text.slice(1, -1).trim() : text;
}

/** The separator and headings, if this line is the header of a table with several columns. */
export function csvHeader(text: string): { delimiter: string; headings: string[] } | undefined {
  for (const delimiter of DELIMITERS) {
    const headings = splitLine(text, delimiter);
    const at = nameColumn(headings);
    // `web-1,node` is a row whose role is "node".
    const isRow = at > 0 && /\d$/.test(headings[0] ?? "");
    if (at !== -1 && !isRow && headings.filter(Boolean).length > 1) return { delimiter, headings };
  }
  return undefined;
}

export function readCsv(text: string, header: Line, delimiter: string, headings: string[], roster: Roster): void {
  const read = rowReader(headings, header.number, roster);
  const body = text.slice(header.offset + header.text.length + 1);
  let line = header.number + 1;
  let start = 0;
  const nameAt = nameColumn(headings);
  const commented: number[] = [];
  Papa.parse<string[]>(body, {
    delimiter,
    newline: "\n",
    // Fast mode splits the whole text at once, which holds every row in memory.
    fastMode: false,
    step({ data, errors, meta }) {
      const row = body.slice(start, meta.cursor);
      const first = line;
      start = meta.cursor;
      for (let at = row.indexOf("\n"); at !== -1; at = row.indexOf("\n", at + 1)) line++;
      if (errors.length > 0 || (line - first > 1 && (isFiller(row) || holdsRows(data, delimiter, headings.length)))) {
        const why = "a quoted cell is not closed";
        throw roster.refuse(first, why, 'Close the quote, and write "" for a quote inside it.');
      }
      if (!isFiller(row)) read(data.map(tidy), first);
      // Where the name is not first, a # may be the start of a cell.
      else if (nameAt > 0 && data.length === headings.length && nodeName(data[nameAt] ?? "")) commented.push(first);
    },
  });
  if (commented.length > 0)
    roster.note(`skipped rows that start as comments do, on line ${listSome(commented.map(String))}.`);
}

/** A stray quote makes one cell of the rows that follow it, even when a later stray quote closes it. */
function holdsRows(cells: string[], delimiter: string, width: number): boolean {
  return cells.flatMap((cell) => cell.split("\n").slice(1)).some((line) => line.split(delimiter).length >= width);
}
