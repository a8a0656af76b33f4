import * as v from "valibot";
import { LIMITS } from "../base/limits.js";
import type { Freeze, Meta, Progress, Reason, Slices } from "./record.js";
import { FULL } from "./share.js";
import { HOLD_KINDS, PHASES, type Hold, type Phase } from "./state.js";

export const RevisionSchema = v.pipe(v.string(), v.regex(/^[0-9a-f]{64}$/, "expected a SHA-256 in hex"));
const whole = (max: number) => v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(max));
const Cutoff = whole(FULL);
const Count = whole(Number.MAX_SAFE_INTEGER);
const Time = v.pipe(
  v.string(),
  v.check((text) => !Number.isNaN(Date.parse(text))),
);
const Pinned = v.pipe(v.array(v.string()), v.maxLength(LIMITS.pins));

/** Bookkeeping that no node needs: damage to it must not make a fleet hold. */
const aside = <S extends v.GenericSchema>(schema: S) => v.fallback(v.optional(schema), undefined);

const seal = {
  revision: RevisionSchema,
  ref: v.optional(v.pipe(v.string(), v.regex(/^[a-z0-9][-.a-z0-9]{0,252}$/))),
  reverts: aside(v.string()),
  uses: aside(v.array(v.string())),
};

export const EventSchema = v.looseObject({
  seq: Count,
  at: Time,
  by: v.string(),
  action: v.string(),
  percent: v.number(),
  revision: v.optional(v.string()),
  message: v.optional(v.string()),
  forced: aside(v.boolean()),
  overrode: aside(v.array(v.string())),
  skipped: aside(v.array(v.string())),
  failed: aside(v.array(v.string())),
  attempt: aside(v.string()),
  salt: aside(whole(2 ** 32 - 1)),
  first: aside(Pinned),
  reverts: aside(v.string()),
  nodes: aside(v.array(v.string())),
});

/** What every format has, so that a reader can tell "too new" from "broken". */
export const EnvelopeSchema = v.looseObject({ format: v.number(), requires: v.nullish(v.array(v.string()), []) });

/** `rollout.json`. stored.ts turns it into a record, and back. */
export interface StoredMeta extends Omit<Meta, "marks"> {
  readonly phase?: Phase | undefined;
  readonly reason?: Reason | undefined;
  readonly holds?: readonly Hold[] | undefined;
  readonly frozen?: Freeze | undefined;
  /** The cutoff that hashroll last wrote. Any other in `percent` was set by hand. */
  readonly written?: number | undefined;
  readonly progress?: Progress | undefined;
  readonly retreat?: Slices | undefined;
  readonly rejected?: readonly string[] | undefined;
  readonly bad?: readonly string[] | undefined;
}

export const MetaSchema: v.GenericSchema<unknown, StoredMeta> = v.looseObject({
  format: v.literal(1),
  salt: whole(2 ** 32 - 1),
  pins: v.optional(v.looseObject({ first: Pinned, last: Pinned, fleetSize: v.optional(Count) })),
  canaries: aside(Count),
  requires: v.nullish(v.array(v.string()), []),
  old: v.looseObject({
    ...seal,
    ancestors: v.nullish(v.array(RevisionSchema), []),
    generation: aside(Count),
    attempt: aside(v.string()),
    lost: aside(v.boolean()),
  }),
  new: v.pipe(
    v.nullish(v.looseObject(seal)),
    v.transform((candidate) => candidate ?? undefined),
  ),
  attempt: v.fallback(Count, 0),
  started: aside(Time),
  closed: aside(v.boolean()),
  // A phase that this release does not know must not be driven.
  phase: v.exactOptional(
    v.pipe(
      v.unknown(),
      v.transform((phase) => PHASES.find((known) => known === phase) ?? "paused"),
    ),
  ),
  reason: aside(v.looseObject({ code: v.string(), message: v.string() })),
  // A kind of hold that this release does not know must hold too.
  holds: aside(
    v.array(v.object({ kind: v.fallback(v.picklist(HOLD_KINDS), "gate"), code: v.string(), message: v.string() })),
  ),
  written: aside(Cutoff),
  selector: v.optional(v.string()),
  group: v.optional(v.boolean()),
  auto: aside(v.boolean()),
  progress: aside(
    v.looseObject({
      stage: v.pipe(v.number(), v.integer(), v.minValue(-1)),
      from: Cutoff,
      goal: Cutoff,
      entered: Time,
      moved: Time,
      baking: v.optional(Time),
      asked: aside(v.looseObject({ at: Time, spreadMs: Count })),
      watched: aside(v.array(v.string())),
      resumed: v.optional(Time),
      approved: v.optional(v.boolean()),
      extraCanaries: v.optional(Count),
      lostCanaries: aside(Count),
    }),
  ),
  retreat: aside(v.looseObject({ from: v.optional(Cutoff, FULL), goal: Cutoff, moved: Time })),
  source: aside(v.string()),
  rejected: aside(v.array(v.string())),
  bad: aside(v.array(v.string())),
  frozen: aside(v.looseObject({ by: v.string(), at: Time, message: aside(v.string()) })),
  skip: aside(v.looseObject({ attempt: Count, revision: v.string(), nodes: v.array(v.string()) })),
  retries: aside(v.array(v.looseObject({ node: v.string(), at: Time }))),
  events: v.fallback(v.array(EventSchema), []),
});
