// A node with no state looks at its own files before it takes a side. It may be new, or it may have lost its state. Pure.
import { listSome } from "../base/text.js";
import { NO_FILES, sameBytes, type Files } from "../record/files.js";
import { holdFor, namedSide } from "./choice.js";
import type { FoundFiles } from "./disk.js";
import { closeJournal } from "./fallback.js";
import { enter, settle, type Machine } from "./machine.js";
import { accept, type Offer } from "./reading.js";
import { differences } from "./resolve.js";
import { withCached, type NodeSide, type State } from "./state.js";

export function mustJoin({ state, settings }: Machine): boolean {
  return settings.mode !== "follow" && !state.seen && !state.running && !state.pending;
}

export function beginJoining(machine: Machine, offer: Offer): Machine {
  const { old = NO_FILES, candidate = NO_FILES } = offer;
  const names = [...new Set([...old.keys(), ...candidate.keys()])];
  return enter(machine, { name: "joining", offer }, { kind: "read", names });
}

function namesAsIn(files: Files, found: FoundFiles): string[] {
  return [...files.keys()].filter((name) => sameBytes(found.get(name)?.bytes, files.get(name))).sort();
}

/**
 * Whether an agent put the candidate here. Equal bytes alone do not show it, since a first candidate is often a copy of
 * the files that nodes have. So a file must stand in place of one of the old side's, or the whole candidate must be
 * there with a file that is newer than the attempt. On a new machine every file is that new.
 */
function wasOnCandidate(offer: Offer, found: FoundFiles, isNewMachine: boolean): boolean {
  const { choice, old = NO_FILES, candidate = NO_FILES } = offer;
  const { started = "", closed = false, events } = choice.record.meta;
  const wasReached = choice.side === "new" || closed || events.some(({ action }) => action === "retry");
  const timesCount = !isNewMachine && differences(candidate, found).length === 0;
  const isRecent = (name: string) => timesCount && (found.get(name)?.modifiedMs ?? 0) >= Date.parse(started);
  return namesAsIn(candidate, found)
    .filter((name) => !sameBytes(old.get(name), candidate.get(name)))
    .some((name) => (wasReached && old.has(name)) || isRecent(name));
}

/** No agent can have written these. A later file that equals the side's is taken for the work of one that lost its state. */
function olderThanRecord({ choice }: Offer, found: FoundFiles): FoundFiles {
  const created = choice.record.meta.events.find(({ action }) => action === "init")?.at ?? "";
  return new Map([...found].filter(([, file]) => (file?.modifiedMs ?? Infinity) <= Date.parse(created)));
}

/** `own` are the files that no agent wrote, which are kept as originals. A candidate has yet to pass its probe. */
function takeAsRunning(state: State, side: NodeSide, files: Files, found: FoundFiles, own: FoundFiles): State {
  const names = namesAsIn(files, found).filter((name) => !state.managed.includes(name));
  const originals = [...own].flatMap(([name, file]) =>
    file && names.includes(name) ? { name, bytes: file.bytes, access: file.access } : [],
  );
  const owning = {
    ...withCached(state, side, files),
    managed: [...state.managed, ...names],
    originals: [...state.originals, ...originals],
  };
  return closeJournal(owning, side, side.side === "old");
}

export function joined(machine: Machine, offer: Offer, found: FoundFiles): Machine {
  const { reading, settings } = machine;
  // The record changed while the files were being read.
  if (offer !== reading.offer) return settle(machine);

  const { choice, old = NO_FILES, candidate } = offer;
  const state = accept(machine.state, offer);
  const oldSide = namedSide(choice.record, "old");
  const isNewMachine = machine.nowMs < (settings.disrupting?.freshUntilMs ?? -Infinity);
  if (candidate && wasOnCandidate(offer, found, isNewMachine)) {
    const [cameFromOld, newSide] = [{ ...state, good: oldSide.revision }, namedSide(choice.record, "new")];
    return settle(machine, {
      state: takeAsRunning(cameFromOld, newSide, candidate, found, olderThanRecord(offer, found)),
    });
  }
  const unlike = differences(old, found);
  const own = isNewMachine ? found : olderThanRecord(offer, found);
  if (unlike.length === 0) return settle(machine, { state: takeAsRunning(state, oldSide, old, found, own) });
  if (settings.join === "apply") return settle(machine, { state });
  // A rollback must not give it the old side that it has been keeping away from.
  if (choice.side === "new")
    return settle(machine, { state: { ...state, seen: state.seen && { ...state.seen, untrusted: true } } });

  const message = `This node's own ${listSome(unlike)} is not as on the old side. It keeps that until a candidate selects it.`;
  const checkAtMs = machine.nowMs + settings.probeEveryMs;
  return settle(machine, { reading: { ...reading, choice: holdFor("joining", message) }, checkAtMs });
}
