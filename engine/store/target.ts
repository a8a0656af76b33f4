import type { Clock } from "../base/clock.js";
import type { ConfigMap } from "../record/configmap.js";
import { decodeRecord, type Unusable } from "../record/codec.js";
import { refused, unavailable, type HashrollError } from "../base/errors.js";
import type { FleetNode } from "../fleet/node.js";
import { formatRef, type Ref, type RolloutRecord } from "../record/record.js";
import type { Stamp } from "../record/transitions.js";
import type { Store } from "./store.js";

/** How to learn whom a cluster sees in place of a local login name. */
export interface Identity {
  readonly login: string;
  /** Never rejects, and never takes long: a rollback waits for it. */
  userName(): Promise<string | undefined>;
}

/** One record in one store: what every operation takes first. */
export interface Target {
  readonly store: Store;
  readonly ref: Ref;
  readonly clock: Clock;
  /** Named in the history as the one who acted, unless `identity` knows better. */
  readonly actor: string;
  readonly identity?: Identity | undefined;
  /** Goes into each event that is written through this target. */
  readonly message?: string | undefined;
  /** Replaces the store's own idea of the fleet. */
  readonly fleet?: readonly FleetNode[] | undefined;
}

/** A record with the ConfigMap it was read from, on whose version the next write is conditional. */
export interface Loaded {
  readonly configMap: ConfigMap;
  readonly record: RolloutRecord;
}

/** Who acts, as the history is to say. An actor that the caller chose stands. */
export async function actorOf({ actor, identity }: Target): Promise<string> {
  const seen = actor === identity?.login ? await identity.userName() : undefined;
  return seen ?? actor;
}

export function stampOf({ store, actor }: Target): Stamp {
  return { by: actor, nowMs: store.now() };
}

export function unusableRecord(ref: Ref, { code, message }: Unusable): HashrollError {
  const next = {
    "not-a-record": "Choose another name with --name.",
    "too-new": "Upgrade hashroll. Meanwhile this still works: rollout rollback",
    broken: "rollout rollback, then rollout start --replace PATH",
  }[code];
  return refused(code, `Cannot use ${formatRef(ref)}. ${message}`, { next });
}

export function requireConfigMap({ store, ref }: Target, configMap: ConfigMap | undefined): ConfigMap {
  if (configMap) return configMap;
  throw unavailable("no-record", `There is no record ${formatRef(ref)} in ${store.location}.`, {
    next: "rollout init, or rollout start PATH. If it was deleted: rollout restore",
  });
}

export function requireRecord(target: Target, found: ConfigMap | undefined): Loaded {
  const configMap = requireConfigMap(target, found);
  const decoded = decodeRecord(configMap);
  if (!decoded.record) throw unusableRecord(target.ref, decoded.unusable);
  return { configMap, record: decoded.record };
}

export async function load(target: Target): Promise<Loaded> {
  return requireRecord(target, await target.store.get(target.ref));
}
