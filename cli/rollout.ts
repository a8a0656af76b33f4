#!/usr/bin/env node
import { buildProgram } from "./program.js";

// Output that cannot be written, as on a full disk, must not stop a command in the middle of its work. It fails at the end.
process.stderr.on("error", () => undefined);
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  // A reader that has seen enough, such as `head`, is not an error.
  if (error.code !== "EPIPE") process.off("exit", failAtExit).on("exit", failAtExit);
});

function failAtExit(code: number): void {
  if (code === 0) process.exitCode = 1;
}

void buildProgram().parseAsync();
