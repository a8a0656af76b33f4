import * as v from "valibot";
import { LIMITS } from "../base/limits.js";
import { readJson } from "../base/json.js";
import { RevisionSchema } from "./meta-schema.js";
import { clip } from "../base/text.js";

const REPORT_STATES = ["ready", "applying", "failed", "unhealthy", "holding", "left"] as const;
/** The reason in the report of a node that is well, but whose own check gave no answer before the change. */
export const NOT_CHECKED = "not-checked";
export const MAX_REPORT_EVERY_MS = 3_600_000;

const text = (maxLength: number) =>
  v.pipe(
    v.string(),
    v.transform((value) => clip(value, maxLength)),
  );

const SettingsSchema = v.record(text(64), text(256));
const SizingSchema = v.object({
  main: SettingsSchema,
  dropIns: v.record(text(LIMITS.fileNameLength), SettingsSchema),
  flags: SettingsSchema,
});

/** The settings that size a node, by where its service has them from. A preset reads and writes them. */
export type NodeSizing = v.InferOutput<typeof SizingSchema>;

/** What a driver needs in order to work out a node's files from a layout. */
const HostSchema = v.object({
  cpus: v.pipe(v.number(), v.safeInteger()),
  memoryMi: v.pipe(v.number(), v.safeInteger()),
  /** Those that the agent was given. The Node has the rest. */
  labels: v.optional(v.record(v.string(), v.string())),
  /** A layout may name these roots, and the target by the name of its preset. */
  roots: v.array(text(64)),
  preset: v.optional(text(64)),
  /** The preset of each root that has one. If this is missing, a root has the preset of its name. */
  presets: v.optional(v.record(text(64), text(64))),
});

/** An agent's half of a drain. It stands from when the agent asks until the change, or the way back from it, is done. */
export const DrainRequestSchema = v.object({
  /** No other request of this node has had it. */
  id: v.pipe(v.string(), v.maxLength(64)),
  step: v.picklist(["waiting", "applying"]),
  /** It is leaving a bad config, so it waits only so long. */
  goingBack: v.optional(v.boolean()),
});

export const ReportSchema = v.object({
  format: v.literal(1),
  node: v.pipe(v.string(), v.nonEmpty(), v.maxLength(LIMITS.nodeNameLength)),
  state: v.picklist(REPORT_STATES),
  /** The side that the agent was last told to take, and for "new" the attempt. The state is about that. */
  side: v.optional(v.picklist(["old", "new"])),
  attempt: v.optional(text(80)),
  /** What the node runs now. */
  revision: v.optional(RevisionSchema),
  reason: v.optional(text(64)),
  message: v.optional(text(LIMITS.reportMessageLength)),
  /** Managed files that were edited locally and still differ. */
  drift: v.optional(v.pipe(v.array(text(LIMITS.fileNameLength)), v.maxLength(16))),
  drain: v.fallback(v.optional(DrainRequestSchema), undefined),
  /** The last candidate that failed here, still told after a rollback has put the node on the old side. */
  lastFailure: v.fallback(
    v.optional(v.object({ attempt: text(80), reason: text(64), message: text(LIMITS.reportMessageLength) })),
    undefined,
  ),
  /** When the candidate failed here, by the node's clock. It is shown, and decides nothing. */
  failedAtMs: v.fallback(v.optional(v.pipe(v.number(), v.minValue(0))), undefined),
  sizing: v.fallback(v.optional(SizingSchema), undefined),
  /** What is in its roots, as `encodeInventory` writes it. */
  inventory: v.fallback(v.optional(v.string()), undefined),
  /** Fingerprints of the risky values that the node has, with spaces between. Setting one of them changes nothing there. */
  own: v.fallback(v.optional(text(LIMITS.reportOwnLength)), undefined),
  /** Why the service would not read the files that the agent writes. */
  unread: v.fallback(v.optional(text(LIMITS.reportMessageLength)), undefined),
  /** The image of its container runtime's pod sandboxes, which a test pod can run. */
  sandboxImage: v.fallback(v.optional(v.pipe(v.string(), v.maxLength(512))), undefined),
  host: v.fallback(v.optional(HostSchema), undefined),
  /** For a side with a layout: the short revision of the files that this node made of it. */
  rendered: v.optional(text(64)),
  version: text(32),
  /** What a record may name in `requires` and still be followed by this agent. */
  features: v.fallback(v.optional(v.array(text(64))), undefined),
  everyMs: v.pipe(v.number(), v.minValue(1), v.maxValue(MAX_REPORT_EVERY_MS)),
  /** The agent is idle, and `everyMs` is its slower interval. It reports this soon after it is moved or asked. */
  promptMs: v.fallback(v.optional(v.pipe(v.number(), v.minValue(1))), undefined),
  /** The `progress.asked.at` that the agent had seen when it made this report. */
  answers: v.fallback(v.optional(text(64)), undefined),
  /** The agent has exited, so nobody should wait for it to follow a rollback. */
  stopped: v.optional(v.boolean()),
});

/** What an agent says about its node. */
export type Report = v.InferOutput<typeof ReportSchema>;

export interface HeardReport extends Report {
  /** When the store received it, by the store's clock. The node's clock decides nothing. */
  readonly heardMs: number;
  /** It was tied to a Node object, so it stops counting when that Node is gone. */
  readonly owned?: boolean | undefined;
}

/** A report is untrusted. One that is malformed, huge or of another format counts as none: the node is silent. */
export function decodeReport(json: string | undefined): Report | undefined {
  if (json === undefined || json.length > LIMITS.reportBytes) return undefined;
  return readJson(ReportSchema, json).value;
}

/** A store stamps reports in whole seconds, and its clock is known to within one. */
const STAMP_ERROR_MS = 2000;

/** An idle agent has been called on to report, and has had three times as long as it needs. */
export function isOverdue({ heardMs, promptMs }: HeardReport, calledMs: number | undefined, nowMs: number): boolean {
  if (promptMs === undefined || calledMs === undefined) return false;
  return heardMs < calledMs && nowMs - calledMs > 3 * promptMs + STAMP_ERROR_MS;
}

/** Fewer than three reports have been missed, and the one that every agent sends when a candidate starts is not overdue. */
export function isFresh(report: HeardReport, nowMs: number, candidateSinceMs?: number): boolean {
  if (Math.abs(nowMs - report.heardMs) > 3 * report.everyMs + STAMP_ERROR_MS) return false;
  return candidateSinceMs === undefined || !isOverdue(report, candidateSinceMs - STAMP_ERROR_MS, nowMs);
}

/** Whether it was made after a driver asked. A stamp in whole seconds cannot show that of a quick answer. */
export function isAnswerTo({ answers, heardMs }: HeardReport, askedAt: string): boolean {
  return answers === askedAt || heardMs >= Date.parse(askedAt);
}

/** Not even one report has been missed. */
export function isOnTime({ heardMs, everyMs }: HeardReport, nowMs: number): boolean {
  return nowMs - heardMs <= everyMs + STAMP_ERROR_MS;
}
