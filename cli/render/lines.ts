// Output is lines of spans, and becomes terminal text only here, so that nobody's text can carry an escape sequence.
import { styleText } from "node:util";
import { inert } from "./inert.js";

export type Style = "bold" | "dim" | "red" | "green" | "yellow" | "cyan";
export type Span = string | { readonly text: string; readonly style?: Style; readonly isAdvice?: boolean };
export type Line = string | readonly Span[];

export const styled =
  (style: Style) =>
  (text: string): Span => ({ text, style });
export const bold = styled("bold");
export const dim = styled("dim");
export const red = styled("red");
export const green = styled("green");
export const yellow = styled("yellow");
export const cyan = styled("cyan");
/** Our own words, which may suggest a command. A terminal completes that, and keeps it on one line. */
export const advice = (text: string): Span => ({ text, isAdvice: true });

const spansOf = (line: Line) =>
  (typeof line === "string" ? [line] : line).map((span) =>
    typeof span === "string" ? { text: inert(span), style: undefined } : { ...span, text: inert(span.text) },
  );

export function format(line: Line, colour: boolean): string {
  return spansOf(line)
    .map(({ text, style }) => (colour && style ? styleText(style, text, { validateStream: false }) : text))
    .join("")
    .replace(/ +$/, (spaces) => (typeof line === "string" ? spaces : ""));
}

/** Breaks a line at spaces to fit `width`. Later rows hang under its last span, or failing that under its start. */
export function wrap(line: Line, width: number): Line[] {
  const spans = spansOf(line);
  const whole = spans.map(({ text }) => text).join("");
  if (whole.length <= width) return [line];
  const lastAt = whole.length - (spans.at(-1)?.text.length ?? 0);
  const hang = " ".repeat(lastAt > 0 && lastAt <= width / 3 ? lastAt : Math.min(whole.search(/\S|$/) + 2, width >> 1));
  const rows: Span[][] = [[]];
  let used = 0;
  for (const { text, style } of spans) {
    for (const piece of text.match(new RegExp(`\\s+|\\S{1,${width - hang.length}}`, "gu")) ?? []) {
      const blank = piece.trim() === "";
      if (!blank && used + piece.length > width) {
        rows.push([hang]);
        used = hang.length;
      }
      rows.at(-1)?.push(style && !blank ? { text: piece, style } : piece);
      used += piece.length;
    }
  }
  return rows;
}

/** Pads cells into columns. `right` lists the columns that hold numbers. */
export function table(
  rows: readonly (readonly Span[])[],
  { indent = "", right = [] as readonly number[] } = {},
): Line[] {
  const lengthOf = (cell: Span | undefined) => inert(typeof cell === "object" ? cell.text : (cell ?? "")).length;
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => lengthOf(row[column]))));
  return rows.map((row) => [
    indent,
    ...row.flatMap((cell, column) => {
      const padding = " ".repeat((widths[column] ?? 0) - lengthOf(cell));
      const last = column === row.length - 1;
      if (right.includes(column)) return [padding, cell, last ? "" : "  "];
      return last ? [cell] : [cell, `${padding}  `];
    }),
  ]);
}

export const count = (value: number) => value.toLocaleString("en-US");
