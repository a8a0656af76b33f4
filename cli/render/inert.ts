/** Control characters but the tab, and the marks that reorder or break a line. */
export const ACTIVE = /[^\P{Cc}\t]|[\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;

export const escapeCode = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;

export function inert(text: string): string {
  return text.replace(/\r?\n/g, " ").replace(ACTIVE, (char) => (char === "\r" ? "\\r" : escapeCode(char)));
}
