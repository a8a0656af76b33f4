import { quote } from "../../base/text.js";
import { LIMITS } from "../../base/limits.js";
import { ZONE_LABEL } from "../node.js";
import type { Roster, Traits } from "./collector.js";
import { isLabelKey } from "../selector.js";

/** Headings for the column of names, best first. */
const NAME_HEADINGS = [
  "nodename",
  "node",
  "name",
  "metadataname",
  "hostname",
  "host",
  "fqdn",
  "servername",
  "server",
  "machine",
  "instance",
];
const ZONE_HEADINGS = new Set(["zone", "az", "availabilityzone"]);
/** What kubectl prints that is not a label. */
const KUBECTL_HEADINGS = /^(age|version|internalip|externalip|osimage|kernelversion|containerruntime)$/;
const STATUS = /^(Ready|NotReady|Unknown)(,SchedulingDisabled)?$/i;
const ROLE_PREFIX = "node-role.kubernetes.io/";
const MAX_SHARED_ROWS = 10_000;

/** `Node Name`, `node_name` and `NODE-NAME` are one heading. */
const fold = (heading: string) => heading.toLowerCase().replace(/[\s_.:"-]/g, "");

export const isStatus = (text: string) => STATUS.test(text);
export const isNameHeading = (text: string) => NAME_HEADINGS.includes(fold(text));
export const isKnownHeading = (text: string) =>
  ZONE_HEADINGS.has(fold(text)) || /^(status|roles?|labels)$/.test(fold(text));

/** The index of the column of names, or -1. */
export function nameColumn(headings: readonly string[]): number {
  const folded = headings.map(fold);
  return folded.indexOf(NAME_HEADINGS.find((heading) => folded.includes(heading)) ?? "\n");
}

/** Gives each row under a header its meaning, and adds it to the roster. */
export function rowReader(headings: readonly string[], headerLine: number, roster: Roster) {
  const nameAt = nameColumn(headings);
  const keys = columnKeys(headings, nameAt, headerLine, roster);
  const labelled = [...keys.keys()].filter((at) => keys[at] !== undefined);
  let unnamed = [...headings.keys()].filter((at) => headings[at] === "");
  // Most rows of a large fleet differ only in name, and share one object.
  const shared = new Map<string, Traits>();
  let labelCount = 0;

  return (cells: readonly string[], line: number): void => {
    const name = cells[nameAt] ?? "";
    if (
      name.toLowerCase() === headings[nameAt]?.toLowerCase() &&
      cells.every((cell, at) => fold(cell) === fold(headings[at] ?? ""))
    ) {
      roster.note("skipped a repeat of the header.");
      return;
    }
    if (/^(name|(grand |sub)?totals?:?)$/i.test(name)) {
      const why = `${quote(name)} looks like a header or a total`;
      throw roster.refuse(line, why, `Remove the line, or write node/${name} if it is a node.`);
    }
    if (cells.length > headings.length && cells.slice(headings.length).some(Boolean)) {
      const why = `it has ${cells.length} cells, and the header on line ${headerLine} has ${headings.length}`;
      throw roster.refuse(line, why, "Quote any cell that holds the separator, or add the missing heading.");
    }
    if (unnamed.some((at) => cells[at])) {
      roster.note("left out a column that has no heading.");
      unnamed = [];
    }
    const identity = labelled.map((at) => cells[at]).join("\0");
    let traits = shared.get(identity);
    if (!traits) {
      traits = traitsOf(keys, cells);
      // A misspelt "control-plane" would make that node an ordinary one.
      const role = Object.keys(traits.labels).find((key) => key.startsWith(ROLE_PREFIX) && !isLabelKey(key));
      if (role !== undefined) {
        const why = `${quote(role.slice(ROLE_PREFIX.length))} is not a role`;
        throw roster.refuse(line, why, "Write it like control-plane.");
      }
      if (shared.size < MAX_SHARED_ROWS) shared.set(identity, traits);
      labelCount += Object.keys(traits.labels).length;
      if (labelCount > LIMITS.fleetLabels) {
        const why = `the file passes the limit of ${LIMITS.fleetLabels.toLocaleString("en-US")} labels`;
        throw roster.refuse(line, why, "Leave out the columns that differ for every node.");
      }
    }
    roster.add(name, line, traits);
  };
}

/** Each column's label key, or `status`, `roles` or `labels`; undefined for one that is left out. */
function columnKeys(headings: readonly string[], nameAt: number, line: number, roster: Roster): (string | undefined)[] {
  const folded = headings.map(fold);
  if (folded.includes("restarts") && folded.includes("ready")) {
    throw roster.refuse(line, "this is a list of pods", "Use `kubectl get nodes`.");
  }
  if (headings.filter(isNameHeading).length > 1)
    roster.note(`took the names from the column ${quote(headings[nameAt] ?? "")}.`);
  const fromKubectl = folded.includes("status") && folded.includes("age");
  const keys = headings.map((heading, at) => {
    const plain = folded[at] ?? "";
    if (at === nameAt || plain === "" || plain === "#" || (fromKubectl && KUBECTL_HEADINGS.test(plain)))
      return undefined;
    if (ZONE_HEADINGS.has(plain)) return ZONE_LABEL;
    if (plain === "role") return "roles";
    const key = heading.includes("/") ? heading : heading.toLowerCase().replace(/\s+/g, "-");
    if (fromKubectl && !isKnownHeading(heading) && !heading.includes("/")) {
      roster.note(`read the column ${quote(heading)} as the label ${quote(key)}; --show-labels keeps a key's prefix.`);
    }
    return key;
  });
  const repeatsAnother = (key: string, at: number) => keys.indexOf(key) < at || folded[at] === folded[nameAt];
  const twice = keys.findIndex((key, at) => key !== undefined && repeatsAnother(key, at));
  if (twice !== -1)
    throw roster.refuse(line, `two columns mean ${quote(headings[twice] ?? "")}`, "Rename or remove one.");
  return keys;
}

function traitsOf(keys: readonly (string | undefined)[], cells: readonly string[]): Traits {
  const roles: [string, string][] = [];
  const labels: [string, string][] = [];
  let ready: boolean | undefined;
  keys.forEach((key, at) => {
    const cell = cells[at];
    if (key === undefined || !cell || cell === "<none>") return;
    if (key === "status" && isStatus(cell)) {
      ready = /^ready/i.test(cell);
    } else if (key === "roles") {
      for (const role of cell.toLowerCase().split(/[,;|]/)) {
        if (/[^\s-]/.test(role)) roles.push([ROLE_PREFIX + role.trim().replace(/\s+/g, "-"), ""]);
      }
    } else if (key === "labels") {
      for (const pair of cell.split(/[,;]/)) {
        const [label = "", value = ""] = pair.split("=", 2).map((part) => part.trim());
        if (label) labels.push([label, value]);
      }
    } else {
      labels.push([key, cell]);
    }
  });
  // A role's label may have a value, which only the labels themselves show.
  const all = Object.fromEntries([...roles, ...labels]);
  return ready === undefined ? { labels: all } : { labels: all, ready };
}
