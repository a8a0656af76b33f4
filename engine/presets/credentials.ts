import { decodeText } from "../base/text.js";
import type { Files } from "../record/files.js";
import type { Finding } from "./finding.js";

/** Every repeat is bounded, so a scan takes time in proportion to the file. */
const SHAPES: [what: string, pattern: RegExp][] = [
  ["a private key", /-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY|\bclient-key-data["']?[ \t]{0,8}:[ \t]{0,8}["']?\w/],
  ["a JSON web token", /\beyJ[\w-]{8,500}\.eyJ[\w-]{8}/],
  ["an Authorization header", /\b(?:Bearer|Basic) (?=[a-zA-Z]{0,64}[\d=])[\w+/.=-]{12}/],
  ["a password in a URL", /:\/\/[^\s/:@]{0,100}:(?![$<{%])[^\s/@]{1,200}@/],
  ["a cloud access key", /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{35}/],
  ["an access token", /\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hvs\.)[\w-]{20}/],
];

/** A key that ends in one of these words, so not `tokenFile` or `secretName`, and the start of its value. */
const ASSIGNMENT =
  /(?:password|passwd|passphrase|secret|token|(?:api|access|secret|private)[-_]?key)["']?[ \t]{0,40}[:=][ \t]{0,40}["']?([^\s"',;]{4,200})/gi;
/** Switches, paths, references and placeholders. */
const NOT_A_SECRET = /^(?:(?:true|false|null|none|\*+|x+)\W*$|[/$<{[%#&*!]|\.\.?\/|(?:file|env|https?):)/i;

function secretOn(line: string): string | undefined {
  const shape = SHAPES.find(([, pattern]) => pattern.test(line));
  if (shape) return shape[0];
  const isAssigned = [...line.matchAll(ASSIGNMENT)].some(([, value = ""]) => !NOT_A_SECRET.test(value));
  return isAssigned ? "a password or token" : undefined;
}

export const holdsCredential = (text: string) => text.split("\n").some((line) => secretOn(line) !== undefined);

/** Warns, once for each file and kind of secret, of what should not be in a ConfigMap. Gives the line, never its text. */
export function findCredentials(files: Files): Finding[] {
  return [...files].flatMap(([file, bytes]) => {
    const firstLines = new Map<string, number>();
    for (const [index, line] of decodeText(bytes).split("\n").entries()) {
      const what = secretOn(line);
      if (what && !firstLines.has(what)) firstLines.set(what, index + 1);
    }
    return [...firstLines].map(([what, line]): Finding => ({
      severity: "warning",
      code: "credential",
      file,
      message: `Line ${line} seems to hold ${what}. Whoever can read the record or its past revisions can read that too; keep it in a Secret or on the node.`,
    }));
  });
}
