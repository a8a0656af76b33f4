import { hash } from "node:crypto";

/** One thing that a check has to say about a file. An error stops a candidate; a warning does not. */
export interface Finding {
  severity: "error" | "warning";
  code: string;
  file: string;
  /** The dotted path of the field. */
  key?: string;
  /** Whole sentences that name the key but not the file. */
  message: string;
}

export const describeFinding = ({ file, message }: Finding) => `${file}: ${message}`;

/** Each entry of `allow` is a dotted path, or several with commas between. */
export const allowedPaths = (allow: readonly string[]) => allow.flatMap((entry) => entry.split(/[,\s]+/));

/** Whether `allow` holds this dotted path or a parent of it. */
export function isAllowed(key: string, allow: readonly string[]): boolean {
  return allowedPaths(allow).some((path) => key === path || key.startsWith(`${path}.`) || key.startsWith(`${path}[`));
}

/** Stands for a setting in a report, which has little room. */
export const fingerprint = (...parts: unknown[]) => hash("sha256", JSON.stringify(parts), "base64url").slice(0, 8);
