// A whole config that is adopted sets a dozen risky fields. That is one decision, so it gets one message and one flag.
import { plural } from "../base/text.js";
import type { Finding } from "./finding.js";

/** Up to this many keep their own messages, each with its reason. */
const TOLD_APART = 3;
const HARMS = { "takeover-field": "hand over a node", "strand-field": "strand a node or its pods" };

export const isRisk = ({ code }: Finding) => Object.hasOwn(HARMS, code);

const pathsOf = (risks: readonly Finding[]) => [...new Set(risks.map(({ key = "" }) => key))];

/** What to give `--allow-field` for these findings to pass. Empty if they pass already, or need more than that. */
export function fieldsToAllow(findings: readonly Finding[]): string[] {
  const errors = findings.filter(({ severity }) => severity === "error");
  return errors.every(isRisk) ? pathsOf(errors) : [];
}

/** The findings for a person to read: where many are about risky fields, one at the end stands for those. */
export function summarizeRisks(findings: readonly Finding[]): Finding[] {
  const risks = findings.filter(isRisk);
  if (!risks[0] || risks.length <= TOLD_APART) return [...findings];
  const sentences = Object.entries(HARMS).flatMap(([code, harm]) => {
    const paths = pathsOf(risks.filter((risk) => risk.code === code));
    return paths.length === 0 ? [] : `${paths.join(", ")} can ${harm}.`;
  });
  const count = plural(pathsOf(risks).length, "risky field");
  const summary = {
    severity: risks[0].severity,
    code: "risky-fields",
    file: [...new Set(risks.map(({ file }) => file))].join(", "),
    message: `This sets, changes or drops ${count}: ${sentences.join(" ")} Once they are on the old side, keeping them needs no flag.`,
  };
  return [...findings.filter((finding) => !isRisk(finding)), summary];
}
