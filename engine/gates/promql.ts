import type { Question } from "./verdict.js";

export interface Sample {
  readonly labels: Readonly<Record<string, string>>;
  readonly value: number;
}

/** Instant queries. `agoMs` asks about the past. */
export interface Metrics {
  query(promql: string, options: { signal: AbortSignal; agoMs?: number }): Promise<Sample[]>;
}

/** A PromQL string literal. Its escapes are a superset of JSON's. */
export function literal(text: string): string {
  return JSON.stringify(text);
}

/**
 * Matches exactly these names. It is written to mean the same between either kind of quotes, and can close
 * neither: every character that is not plainly harmless becomes an escaped code point.
 */
function anyOf(names: readonly string[]): string {
  const escape = (char: string) => (char === "." ? "[.]" : `\\\\x{${(char.codePointAt(0) ?? 0).toString(16)}}`);
  // An empty pattern would match every series that lacks the label; this one matches nothing.
  return names.length === 0 ? "(?:a^)" : `(?:${names.map((name) => name.replace(/[^a-z0-9_-]/gu, escape)).join("|")})`;
}

export function expand(query: string, nodes: Question["nodes"]): string {
  return query.replace(/\{\{\s*(new|old)\s*\}\}/g, (_, side: "new" | "old") => anyOf(nodes[side]));
}

export function firingAlerts(name: string | undefined, labels: Readonly<Record<string, string>> = {}): string {
  const wanted = { ...labels, ...(name === undefined ? {} : { alertname: name }), alertstate: "firing" };
  const matchers = Object.entries(wanted).map(([label, value]) => `${label}=${literal(value)}`);
  return `ALERTS{${matchers.join(",")}}`;
}
