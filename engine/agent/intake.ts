import { backoffMs, type Clock } from "../base/clock.js";
import { listSome } from "../base/text.js";
import { messageOf } from "../base/errors.js";
import { shortRevision, type Files } from "../record/files.js";
import { sealIsBroken, type SideName } from "../record/record.js";
import { aimOf, choose, holdFor, remember, type Choice, type Hold, type Take } from "./choice.js";
import { settled } from "./fallback.js";
import type { Sighting, Source, Watcher } from "./source.js";
import { cachedFiles, withCached, type State } from "./state.js";

export interface Intaken {
  readonly choice: Choice;
  /** With the record remembered and its old side cached. The same object if nothing is new. */
  readonly state: State;
  /** The candidate's files, when the choice is to take it. */
  readonly candidate?: Files | undefined;
}

/** For a node with no state: how its files differ from a side's, and whether a difference means hold. */
export interface Joining {
  readonly hold: boolean;
  differences(files: Files): Promise<string[]>;
}

/** Turns the latest sighting into a choice, with the files that the choice needs. */
export class Intake implements Watcher {
  sighting: Sighting | undefined;
  /** Why the sighting may be out of date. */
  error: string | undefined;
  /** The last answer that changed nothing, which stands until the sighting or the state does. */
  private settled: { sighting: Sighting; intaken: Intaken } | undefined;
  private fetched = new Map<string, Files>();
  private unfetched: { revision: string; hold: Hold; failures: number; retryAtMs: number } | undefined;

  constructor(
    private readonly source: Source,
    private readonly node: string,
    private readonly clock: Clock,
    private readonly onChange: () => void,
  ) {}

  see(sighting: Sighting): void {
    this.sighting = sighting;
    this.error = undefined;
    this.onChange();
  }

  trouble(error: unknown): void {
    this.error = messageOf(error);
    this.onChange();
  }

  async decide(state: State, joining?: Joining): Promise<Intaken> {
    if (!this.sighting)
      return { state, choice: holdFor("unreachable", this.error ?? "The record has not been read yet.") };
    const { sighting, settled: last } = this;
    if (last?.sighting === sighting && last.intaken.state === state) return last.intaken;
    const choice = choose(state, sighting, this.node);
    if (choice.kind === "hold") return { state, choice };

    const old = await this.filesOf(state, choice, "old");
    const candidate = choice.side === "new" ? await this.filesOf(state, choice, "new") : undefined;
    if ("kind" in old || (candidate && "kind" in candidate)) {
      const present = state.pending ?? state.running;
      const retreat = present?.key !== aimOf(choice.record, choice.side).key;
      return { state, choice: { ...("kind" in old ? old : (candidate as Hold)), retreat } };
    }

    const aim = aimOf(choice.record, "old");
    let next = withCached(remember(state, choice), aim.revision, old);
    if (joining && !state.running && !state.pending) {
      const unlike = await joining.differences(old);
      if (unlike.length === 0) next = settled(next, aim, true);
      else if (joining.hold && !state.seen && !candidate) {
        const message = `This node's own ${listSome(unlike)} is not as on the old side. It keeps that until a candidate selects it.`;
        return { state, choice: holdFor("joining", message) };
      }
    }
    const facts = ({ record, seen, closed, running }: State) => JSON.stringify([record, seen, closed, running]);
    const intaken = { choice, candidate, state: facts(next) === facts(state) ? state : next };
    if (intaken.state === state && state.running) this.settled = { sighting, intaken };
    return intaken;
  }

  /** From the record, the cache, or once from the store. */
  private async filesOf(state: State, { ref, record }: Take, side: SideName): Promise<Files | Hold> {
    const seal = record.meta[side] ?? record.meta.old;
    const { revision } = seal;
    if (seal.ref === undefined && !sealIsBroken(record, side)) return record.files[side];
    const known = cachedFiles(state, revision) ?? this.fetched.get(revision);
    if (known) return known;
    if (!this.source.fetch)
      return holdFor(
        "requires",
        "The record requires by-reference, and an agent that reads a mount cannot follow references.",
      );
    const last = this.unfetched?.revision === revision ? this.unfetched : undefined;
    if (last && this.clock.elapsedMs() < last.retryAtMs) return last.hold;

    const found = await this.source.fetch(ref.namespace, seal).catch(messageOf);
    if (typeof found === "object") {
      const inUse = [...this.fetched].filter(
        ([each]) => each === record.meta.old.revision || each === record.meta.new?.revision,
      );
      this.fetched = new Map([...inUse, [revision, found]]);
      return found;
    }
    const hold = holdFor(
      "revision-missing",
      `Cannot get revision ${shortRevision(revision)}: ${found ?? `the ConfigMap ${seal.ref ?? ""} is missing or altered.`}`,
    );
    const failures = (last?.failures ?? 0) + 1;
    this.unfetched = {
      revision,
      hold,
      failures,
      retryAtMs: this.clock.elapsedMs() + backoffMs(this.clock, failures, 1000, 60_000),
    };
    return hold;
  }
}
