import { isUtf8 } from "node:buffer";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { changedNames, type Files } from "../record/files.js";

export interface FileDiff {
  readonly name: string;
  readonly change: "added" | "removed" | "changed";
  /** A unified diff, or a line that says why there is none. */
  readonly patch: string;
}

/** Beyond this many changed lines a diff is slow to find and no use to read. */
const MAX_EDITS = 4000;

export function diffFiles(old: Files, candidate: Files): FileDiff[] {
  return changedNames(old, candidate).map((name) => {
    const [from, to] = [old.get(name), candidate.get(name)];
    const [a, b] = [Buffer.from(from ?? []), Buffer.from(to ?? [])];
    const [fromName, toName] = [from ? `old/${name}` : "/dev/null", to ? `new/${name}` : "/dev/null"];
    const isText = [a, b].every((bytes) => isUtf8(bytes) && !bytes.includes(0));
    const options = { context: 3, maxEditLength: MAX_EDITS, headerOptions: FILE_HEADERS_ONLY };
    const patch = isText
      ? createTwoFilesPatch(fromName, toName, a.toString(), b.toString(), undefined, undefined, options)
      : undefined;
    const summary = `${isText ? "Files" : "Binary files"} ${fromName} (${a.length} bytes) and ${toName} (${b.length} bytes) differ\n`;
    const change = to ? "changed" : "removed";
    return { name, change: from ? change : "added", patch: patch ?? summary };
  });
}
