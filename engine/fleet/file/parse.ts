import { decodeText, plural, quote } from "../../base/text.js";
import { badInput } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import { nameColumn } from "./columns.js";
import { csvHeader, readCsv, splitLine } from "./csv.js";
import { readDocument } from "./document.js";
import { refuseInventory } from "./inventory.js";
import { linesOf, type Line } from "./lines.js";
import { filledCells, headingOrNode, isListHeading, readNameList } from "./name-list.js";
import type { FleetNode } from "../node.js";
import { nodeName, Roster, tooManyNodes } from "./collector.js";
import { isKubectlRow, readBareTable, readTable, tableHeader } from "./table.js";

/** How far down a header is looked for. */
const HEAD_LINES = 20;
// eslint-disable-next-line no-control-regex -- a terminal colour starts with ESC
const COLOUR = /\x1b\[[\d;]*m/g;

/**
 * The nodes of a fleet file, in its order: a name per line, CSV, or anything that `kubectl get nodes` prints.
 * `notes` tells of every line that was passed over, other than comments and empty ones. docs/formats.md has the rules.
 */
export function parseFleetFile(bytes: Uint8Array, source: string): { nodes: FleetNode[]; notes: string[] } {
  if (bytes.length > LIMITS.fleetFileBytes) {
    const why = `${source} is over ${plural(LIMITS.fleetFileBytes, "byte")}, the limit for a fleet file.`;
    throw badInput("too-large", why);
  }
  const decoded = decodeText(bytes);
  if (decoded.includes("\0")) {
    const why = `${source} is not text: it is a workbook, an archive, or UTF-16 with no byte order mark.`;
    throw badInput("bad-fleet", why, { next: "Save it as CSV or plain text in UTF-8." });
  }
  const text = plainText(decoded);
  refuseInventory(text, source);
  const [first] = linesOf(text);
  const format = documentFormat(first?.text.slice(0, 200) ?? "");
  const roster = new Roster(source, format ? "item" : "line");
  if (format) readDocument(text, format, roster);
  else readLines(text, roster);
  return roster.finish();
}

function documentFormat(firstLine: string): "JSON" | "YAML" | undefined {
  if (/^\s*(\{|\[\s*($|[[\]{"]))/.test(firstLine)) return "JSON";
  return /^\s*(- |(apiVersion|kind|items|metadata):(\s|$))/.test(firstLine) ? "YAML" : undefined;
}

/** With Unix line ends and no terminal colours. In pieces, as one replacement over it all takes many times its size. */
function plainText(text: string): string {
  if (!text.includes("\r") && !text.includes("\x1b")) return text;
  const pieces: string[] = [];
  for (let start = 0, end; start < text.length; start = end) {
    end = start + 65_536;
    end += text.slice(end, end + LIMITS.fleetLineLength).indexOf("\n") + 1;
    pieces.push(text.slice(start, end).replace(COLOUR, "").split(/\r\n?/).join("\n"));
  }
  return pieces.join("");
}

function readLines(text: string, roster: Roster): void {
  const head = checkedHead(text, roster);
  for (const [at, line] of head.entries()) {
    const csv = csvHeader(line.text);
    const headings = csv?.headings ?? tableHeader(line.text);
    if (!headings || isOutranked(headings, head[at + 1]?.text ?? "")) continue;
    skipTitle(head.slice(0, at), line, roster, (above) => {
      if (!csv) return isKubectlRow(above);
      const cells = splitLine(above, csv.delimiter);
      return cells.length === headings.length && /\d/.test(nodeName(cells[nameColumn(headings)] ?? "") ?? "");
    });
    return csv ? readCsv(text, line, csv.delimiter, headings, roster) : readTable(text, line, headings, roster);
  }
  if (head.some((line) => isKubectlRow(line.text))) return readBareTable(text, roster);

  const at = head.findIndex((line) => filledCells(line.text).every(isListHeading));
  const header = head[at];
  if (header) {
    const above = head.slice(0, at);
    if (above.some((line) => nodeName(filledCells(line.text).join(" "))))
      throw headingOrNode(header.text.trim(), header.number, roster);
    skipTitle(above, header, roster, () => false);
    // A host could be called "server", though hardly "name".
    if (!/name|s:?$/i.test(header.text.trim()))
      roster.note(`read ${quote(header.text.trim())} on line ${header.number} as a header.`);
  }
  readNameList(text, header, roster);
}

/** A title such as `Host,prod` reads as a header too, but the real one follows it. */
function isOutranked(headings: string[], nextLine: string): boolean {
  const next = csvHeader(nextLine)?.headings ?? tableHeader(nextLine);
  return (
    next !== undefined && /name$/i.test(next[0] ?? "") && nameColumn(next) === 0 && next.join() !== headings.join()
  );
}

/** The first lines, once passes that keep nothing have shown the whole to be within the limits. */
function checkedHead(text: string, roster: Roster): Line[] {
  let lines = 0;
  for (let start = 0; start < text.length;) {
    const end = text.indexOf("\n", start) + 1 || text.length;
    if (++lines > LIMITS.fleetLines) throw tooManyNodes(roster.source, plural(LIMITS.fleetLines, "line"));
    if (end - start > LIMITS.fleetLineLength) {
      const why = `it is over ${plural(LIMITS.fleetLineLength, "character")}`;
      throw roster.refuse(lines, why, "Give one node per line.");
    }
    start = end;
  }
  const head: Line[] = [];
  let count = 0;
  for (const line of linesOf(text)) {
    if (++count > LIMITS.fleetNodes + HEAD_LINES) throw tooManyNodes(roster.source);
    if (count <= HEAD_LINES) head.push(line);
    else if (lines <= LIMITS.fleetNodes) break;
  }
  return head;
}

function skipTitle(above: Line[], header: Line, roster: Roster, isRow: (text: string) => boolean): void {
  for (const { text, number } of above) {
    if (isRow(text)) {
      const why = `it looks like a node, but is above the header on line ${header.number}`;
      throw roster.refuse(number, why, "Move the header to the top, or start this line with #.");
    }
    roster.note(`skipped ${quote(text.trim())} on line ${number}, above the header.`);
  }
}
