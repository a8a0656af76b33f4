import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { quote } from "../../base/text.js";
import { badInput, HashrollError, hasCode, messageOf } from "../../base/errors.js";

/** A file's bytes. "-" is standard input. A pipe has no size to ask for, so reading stops at the limit. */
export async function readInputFile(path: string, maxBytes: number): Promise<Uint8Array> {
  const shown = path === "-" ? "Standard input" : quote(path, 200);
  const tooLarge = () =>
    badInput("too-large", `${shown} is larger than the limit of ${maxBytes.toLocaleString("en-US")} bytes.`);
  // Opening /dev/stdin fails where the parent process handed over a socket, as Node.js and ssh do.
  const fromStdin = path === "-" || path === "/dev/stdin";
  try {
    if (fromStdin && process.stdin.isTTY) {
      throw badInput("no-input", "Standard input is a terminal.", { next: "Pipe the input in, or name a file." });
    }
    if (!fromStdin && (await stat(path).then((stats) => stats.isFile() && stats.size > maxBytes))) throw tooLarge();
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of (fromStdin ? process.stdin : createReadStream(path)) as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > maxBytes) throw tooLarge();
      chunks.push(chunk);
    }
    return Buffer.concat(chunks, size);
  } catch (cause) {
    throw cause instanceof HashrollError ? cause : unreadable(shown, cause);
  }
}

/** The system's error about a path that the user named, as a sentence. */
export function unreadable(shown: string, cause: unknown): HashrollError {
  if (hasCode(cause, "ENOENT", "ENOTDIR")) return badInput("no-such-file", `${shown} does not exist.`, { cause });
  if (hasCode(cause, "EISDIR")) return badInput("not-a-file", `${shown} is a directory, not a file.`, { cause });
  const because = (why: string) => badInput("unreadable", `${shown} cannot be read: ${why}.`, { cause });
  if (hasCode(cause, "EACCES", "EPERM")) return because("permission denied");
  if (hasCode(cause, "ELOOP")) return because("its symbolic links form a loop");
  return because(messageOf(cause).split(",", 1).join());
}
