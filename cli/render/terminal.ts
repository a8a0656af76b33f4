import { clearLine, cursorTo, moveCursor } from "node:readline";
import { ACTIVE, escapeCode } from "./inert.js";
import { advice, dim, format, wrap, yellow, type Line, type Span } from "./lines.js";

const PAGE_WIDTH = 80;
const WIDEST = 110;

const isAdvice = (span: Span): span is Exclude<Span, string> => typeof span === "object" && span.isAdvice === true;
const hasCommand = (line: Line) =>
  typeof line !== "string" && line.some((span) => isAdvice(span) && span.text.includes(": rollout "));

/** One output stream. Colour and redrawing are for a terminal alone, and NO_COLOR turns colour off. */
export class Terminal {
  readonly live: boolean;
  private readonly colour: boolean;
  private drawn = 0;

  constructor(
    private readonly stream: NodeJS.WriteStream,
    private readonly completeCommands = (text: string) => text,
  ) {
    this.live = (stream.isTTY as boolean | undefined) === true && process.env.TERM !== "dumb";
    this.colour = this.live && !process.env.NO_COLOR;
  }

  get width(): number {
    return this.live && this.stream.columns > 0 ? Math.max(20, Math.min(this.stream.columns, WIDEST)) : PAGE_WIDTH;
  }

  /** As they are, however long: for messages, logs and data that a program may search. */
  print(lines: readonly Line[]): void {
    this.write(lines.map((line) => this.completed(line)));
  }

  /** Wrapped to the page, but for a line with a command: that could not be pasted in parts. */
  page(lines: readonly Line[]): void {
    this.print(lines.flatMap((line) => (hasCommand(line) ? [line] : wrap(line, this.width))));
  }

  /** A page that the next output takes the place of. */
  draw(lines: readonly Line[]): void {
    const rows = lines
      .flatMap((line) => wrap(this.completed(line), this.width))
      .slice(0, Math.max((this.stream.rows || 24) - 1, 1));
    this.stream.cork();
    this.write(rows);
    this.stream.uncork();
    this.drawn = rows.length;
  }

  erase(): void {
    if (this.drawn > 0) cursorTo(this.stream, 0);
    // A row at a time: some terminals copy the screen into their scrollback whenever all of it is cleared.
    for (; this.drawn > 0; this.drawn--) {
      moveCursor(this.stream, 0, -1);
      clearLine(this.stream, 0);
    }
  }

  json(value: unknown, { compact = false } = {}): void {
    const text = JSON.stringify(value, undefined, compact ? undefined : 2);
    this.erase();
    this.stream.write(`${text.replace(ACTIVE, (char) => (char === "\n" ? char : escapeCode(char)))}\n`);
  }

  private completed(line: Line): Line {
    if (typeof line === "string") return line;
    return line.map((span) => (isAdvice(span) ? { ...span, text: this.completeCommands(span.text) } : span));
  }

  private write(lines: readonly Line[]): void {
    this.erase();
    if (lines.length > 0) this.stream.write(`${lines.map((line) => format(line, this.colour)).join("\n")}\n`);
  }
}

export const warning = (text: string): Line => [yellow("warning: "), advice(text)];
export const nextStep = (text: string): Line => [dim("next: "), advice(text)];
