#!/usr/bin/env node
import { buildProgram } from "./program.js";

// A reader that has seen enough, such as `head`, is not an error.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

void buildProgram().parseAsync();
