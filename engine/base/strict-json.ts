import { badInput, messageOf } from "./errors.js";
import { clip, oneLine } from "./text.js";

/** Strict JSON. Where the runtime's message has an offset, the error gives the line. */
export function parseJson(text: string, source: string): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    const atLine = (_: string, offset: string) => `at line ${lineAt(text, Number(offset))}`;
    const said = oneLine(messageOf(cause).replace(/at position (\d+).*/s, atLine));
    throw badInput("unparsable", `${source} does not parse as JSON: ${clip(said, 200)}`, { cause });
  }
}

function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at !== -1 && at < offset; at = text.indexOf("\n", at + 1)) line++;
  return line;
}
