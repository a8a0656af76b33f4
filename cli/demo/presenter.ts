import { setTimeout as sleep } from "node:timers/promises";
import { unavailable } from "../../engine/index.js";
import type { Invocation } from "../input/invocation.js";
import { bold, cyan, dim } from "../render/lines.js";
import type { Terminal } from "../render/terminal.js";

/** Long enough to see that something was printed before it scrolls away. */
const READING_MS = 600;

/** Says what comes next, and types it. Every command goes through the real parser to the real verb. */
export class Presenter {
  readonly terminal: Terminal;

  constructor(
    private readonly call: Invocation,
    readonly signal: AbortSignal,
  ) {
    this.terminal = call.json ? call.err : call.out;
  }

  heading(text: string): void {
    this.terminal.page(["", [bold(`## ${text}`)]]);
  }

  say(text: string): void {
    this.terminal.page([[cyan("# "), cyan(text)]]);
  }

  prompt(command: string): void {
    this.terminal.print(["", [dim("$ "), bold(command)]]);
  }

  async pause(ms: number): Promise<void> {
    await sleep(ms, undefined, { signal: this.signal }).catch(() => this.signal.throwIfAborted());
  }

  /** Throws unless the command ends as the story says it will. */
  async rollout(words: string, expectedCode = 0): Promise<void> {
    const args = [...words.split(" "), ...(this.call.json ? ["--json"] : [])];
    this.prompt(`rollout ${args.join(" ")}`);
    await this.pause(this.terminal.live ? READING_MS : 0);
    await this.call.program.parseAsync(args, { from: "user" });
    const code = Number(process.exitCode);
    this.signal.throwIfAborted();
    if (code !== 0) this.terminal.print([[dim(`(exit code ${code})`)]]);
    if (code !== expectedCode) {
      throw unavailable("demo", `The demo expected exit code ${expectedCode} there.`, { next: "rollout demo" });
    }
  }
}
