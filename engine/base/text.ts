import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

/** A file as an editor or a shell saved it: UTF-8, or UTF-16 where a byte order mark says so. Never for payloads. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes, "utf-8");
}

/** Quotes someone's text for a one-line message, so that its length and its control characters do no harm. */
export function quote(text: string, maxLength = 80): string {
  return JSON.stringify(clip(text, maxLength));
}

export function clip(text: string, maxLength: number): string {
  return text.length > maxLength ? `${text.slice(0, maxLength - 1)}…` : text;
}

/** Each run of spaces, line ends and control characters becomes one space. */
export const oneLine = (text: string) => text.replace(/[\s\p{Cc}]+/gu, " ");

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

/** "a, b, c and 4 more". */
export function listSome(items: readonly string[], shown = 3): string {
  const rest = items.length - shown;
  return items.slice(0, shown).join(", ") + (rest > 0 ? ` and ${rest.toLocaleString("en-US")} more` : "");
}

/** Text as one word of a POSIX shell command. A final comma or full stop is quoted, or it would read as punctuation. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+(?<![.,])$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
