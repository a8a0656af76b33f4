import { dim, type Line } from "./lines.js";
import { Terminal } from "./terminal.js";

/** Work that takes longer than this says on a terminal what it is doing. */
const QUIET_MS = 700;

/** Where a verb prints, and in which form. */
export abstract class Output {
  readonly out = new Terminal(process.stdout, (text) => this.completeCommands(text));
  readonly err = new Terminal(process.stderr, (text) => this.completeCommands(text));
  abstract readonly json: boolean;
  /** Text that suggests commands, with the flags that make them reach the same record. */
  abstract completeCommands(text: string): string;

  async busy<T>(doing: string, work: Promise<T>): Promise<T> {
    const timer = setTimeout(() => this.err.live && this.err.draw([[dim(`${doing}…`)]]), QUIET_MS);
    return work.finally(() => {
      clearTimeout(timer);
      this.err.erase();
    });
  }

  /** The value as JSON, or its lines. */
  show<T>(value: T, render: (value: T) => readonly Line[], how: "print" | "page" = "print"): void {
    if (this.json) this.out.json(value);
    else this.out[how](render(value));
  }
}
