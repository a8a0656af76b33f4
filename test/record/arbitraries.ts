import fc from "fast-check";

/** What YAML writers and readers are known to get wrong. */
const AWKWARD = [
  "\n",
  "\r\n",
  "\r",
  " ",
  "\t",
  "#",
  ": ",
  "- ",
  "---",
  "...",
  "'",
  '"',
  "\\",
  "\0",
  "\ufeff",
  "\u0085",
];
const WORDS = [
  "\u2028",
  "\u00a0",
  "\x7f",
  "yes",
  "no",
  "null",
  "~",
  "0o17",
  "1e3",
  "1_000",
  "1:30",
  "2024-01-01",
  "é",
  "😀",
];

const text = fc.oneof(
  fc.array(fc.constantFrom(...AWKWARD, ...WORDS), { maxLength: 8 }).map((parts) => parts.join("")),
  fc.string({ unit: "binary" }),
);
const name = fc.oneof(fc.stringMatching(/^[-_a-zA-Z0-9][-._a-zA-Z0-9]{0,12}$/), fc.constantFrom("__proto__", ".env"));

export const anyFiles = fc
  .array(fc.tuple(name, fc.oneof(text, fc.uint8Array())), { maxLength: 4 })
  .map((entries) => new Map(entries.map(([key, content]) => [key, Buffer.from(content)])));
