// A node with no state looks at its own files before it takes a side. Pure.
import { listSome } from "../base/text.js";
import { holdFor, namedSide } from "./choice.js";
import type { FoundFiles } from "./disk.js";
import { closeJournal } from "./fallback.js";
import { enter, settle, type Machine } from "./machine.js";
import { accept, type Offer } from "./reading.js";
import { differences } from "./resolve.js";

export function mustJoin({ state, settings }: Machine): boolean {
  return settings.mode !== "follow" && !state.seen && !state.running && !state.pending;
}

export function beginJoining(machine: Machine, offer: Offer): Machine {
  return enter(machine, { name: "joining", offer }, { kind: "read", names: [...offer.old.keys()] });
}

export function joined(machine: Machine, offer: Offer, found: FoundFiles): Machine {
  const { reading, settings } = machine;
  // The record changed while the files were being read.
  if (offer !== reading.offer) return settle(machine);

  const state = accept(machine.state, offer);
  const unlike = differences(offer.old, found);
  if (unlike.length === 0)
    return settle(machine, { state: closeJournal(state, namedSide(offer.choice.record, "old"), true) });
  if (settings.join === "apply" || offer.choice.side === "new") return settle(machine, { state });

  const message = `This node's own ${listSome(unlike)} is not as on the old side. It keeps that until a candidate selects it.`;
  const checkAtMs = machine.nowMs + settings.probeEveryMs;
  return settle(machine, { reading: { ...reading, choice: holdFor("joining", message) }, checkAtMs });
}
