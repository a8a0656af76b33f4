import { parseRef } from "../../engine/format.js";
import type { Ref } from "../../engine/index.js";
import { inert } from "../render/inert.js";
import type { Board, DryRun, Entry, InventoryView } from "./board.js";
import { flagsFor } from "./flags.js";
import { followFleetFile, type FleetReading } from "./fleet-file.js";
import { encodeParts, type Part } from "./parts.js";
import { StoreFeeds, type Source } from "./store-feeds.js";

export interface BoardOptions {
  readonly allNamespaces: boolean;
  /** The file that the targets' fleet was read from. */
  readonly fleetFile?: string | undefined;
  readonly signal: AbortSignal;
}

type Found = { readonly store: StoreFeeds; readonly ref: Ref } | { readonly trouble: string };

/** The list is sorted by this, highest first. Nodes fall silent too often for that to reorder it. */
function urgencyOf({ problem, health }: Entry): number {
  const { failed = 0, unhealthy = 0, holding = 0 } = health?.actual ?? {};
  if (failed + (health?.failures ?? 0) > 0) return 2;
  return problem !== null || unhealthy + holding > 0 ? 1 : 0;
}

/** Puts together the board that a page asks for: the records of every store, and one of them in full. */
export class Boards {
  private readonly stores: readonly StoreFeeds[];
  private fleetProblem: string | null = null;

  constructor(
    sources: readonly Source[],
    private readonly options: BoardOptions,
  ) {
    this.stores = sources.map((source) => new StoreFeeds(source, options.allNamespaces));
  }

  async run(): Promise<void> {
    const { fleetFile, signal } = this.options;
    await Promise.all([
      ...this.stores.map((store) => store.run(signal)),
      fleetFile !== undefined && followFleetFile(fleetFile, signal, (reading) => this.takeFleet(reading)),
    ]);
  }

  /** For a record's key, or with "" for the record that the command line names. */
  partsFor(asked: string): Part[] {
    const common = this.common();
    if (asked === "" && this.stores.length > 1) return encodeParts({ ...common, listOnly: true });
    const found = this.find(asked);
    if ("trouble" in found) return encodeParts({ ...common, shown: asked, trouble: found.trouble });
    const { store, ref } = found;
    const feed = store.feedOf(ref);
    const about = { shown: store.keyOf(ref), flags: flagsFor(store.source.flags, ref) };
    return [...encodeParts({ ...common, ...about, listOnly: asked === "" && feed.isMissing }), ...feed.parts()];
  }

  async dryRun(asked: string, { verb, to = "", expect = "" }: Partial<Record<string, string>>): Promise<DryRun> {
    const found = this.find(asked);
    if ("trouble" in found) return { refusal: found.trouble };
    if (verb !== "advance" && verb !== "rollback") return { refusal: "There is no such move." };
    const tried = await found.store.feedOf(found.ref).dryRun({ verb, to: parseFloat(to), expect });
    return tried.refusal === null
      ? { ...tried, warnings: tried.warnings.map(inert) }
      : { refusal: inert(tried.refusal) };
  }

  async inventory(asked: string): Promise<InventoryView> {
    const found = this.find(asked);
    return "trouble" in found ? { inventory: null, problem: found.trouble } : found.store.feedOf(found.ref).inventory();
  }

  private common(): Partial<Board> {
    const { stores, fleetProblem } = this;
    const location = stores.map(({ source }) => source.target.store.location).join(", ");
    if (!stores.some(({ listing }) => listing)) return { location, fleetProblem };
    const items = stores.flatMap((store) => store.entries()).sort((a, b) => urgencyOf(b) - urgencyOf(a));
    const problems = stores.flatMap(({ listing }) => listing?.problem ?? []);
    return { location, fleetProblem, records: { items, problem: problems.length > 0 ? problems.join(" ") : null } };
  }

  private find(asked: string): Found {
    for (const store of this.stores) {
      const named = store.source.target.ref;
      const ref = asked === "" ? named : parseRef(asked.replace(/@.*/s, ""));
      if (!ref || (asked !== "" && asked !== store.keyOf(ref))) continue;
      if (store.shows(ref)) return { store, ref };
      return { trouble: `This dashboard shows only ${named.namespace}. Next: rollout dashboard --all-namespaces` };
    }
    return { trouble: "That is not the namespace/name of a record." };
  }

  private takeFleet(reading: FleetReading): void {
    if ("problem" in reading) {
      this.fleetProblem = `The fleet is as its file last gave it. ${reading.problem}`;
      return;
    }
    this.fleetProblem = null;
    for (const store of this.stores) store.setFleet(reading.nodes);
  }
}
