import { isKnownHeading, isNameHeading, isStatus, rowReader } from "./columns.js";
import { linesOf, type Line } from "./lines.js";
import type { Roster } from "./collector.js";

const words = (text: string) => text.trim().split(/\s+/);

/** The headings, if this line heads columns aligned with spaces. "Node inventory" is a title. */
export function tableHeader(text: string): string[] | undefined {
  const headings = words(text);
  const [first = "", ...rest] = headings;
  if (rest.length === 0 || !isNameHeading(first) || first.endsWith(":")) return undefined;
  return first === "NAME" || rest.some(isKnownHeading) || /^\s*\S+ {2}/.test(text) ? headings : undefined;
}

/** What kubectl prints. Cells are cut where the headings start, as -L leaves some empty and OS-IMAGE holds spaces. */
export function readTable(text: string, header: Line, headings: string[], roster: Roster): void {
  const read = rowReader(headings, header.number, roster);
  const startsOf = (line: string) => [...line.matchAll(/\S+/g)].map(({ index }) => index);
  let starts = startsOf(header.text);
  for (const { text: row, number } of linesOf(text, header)) {
    let cells = words(row);
    // The tables of two clusters, one after the other, have different widths.
    if (cells[0] === headings[0]) starts = startsOf(row);
    else if (starts.every((start, at) => at === 0 || start >= row.length || row.slice(start - 2, start) === "  ")) {
      const cut = starts.map((start, at) => row.slice(at === 0 ? 0 : start, starts[at + 1]).trim());
      if (cut[0] === cells[0]) {
        read(cut, number);
        continue;
      }
    }
    if (cells.length !== headings.length) cells = row.trim().split(/\s{2,}|\t/);
    if (cells.length !== headings.length) {
      const why = `it does not line up with the header on line ${header.number}`;
      throw roster.refuse(number, why, "Save kubectl's output unchanged, or use CSV. Start a remark with #.");
    }
    read(cells, number);
  }
}

export function isKubectlRow(text: string): boolean {
  return isStatus(words(text)[1] ?? "");
}

/** `--no-headers`: name, status and roles lead, and --show-labels comes last. Nothing says what -L columns are. */
export function readBareTable(text: string, roster: Roster): void {
  const read = rowReader(["NAME", "STATUS", "ROLES", "LABELS"], 0, roster);
  for (const { text: row, number } of linesOf(text)) {
    const cells = words(row);
    const [name = "", status = "", roles = ""] = cells;
    if (!isStatus(status)) {
      const why = "it is not a row of `kubectl get nodes` like the others";
      throw roster.refuse(number, why, "Start a title or a remark with #.");
    }
    const last = cells.at(-1) ?? "";
    const labels = last.includes("=") ? last : "";
    if (!labels && cells.length > 5) roster.note("with no header, only the name, status and roles were read.");
    read([name, status, cells.length >= 4 ? roles : "", labels], number);
  }
}
