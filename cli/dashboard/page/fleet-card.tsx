import { useMemo, useState } from "preact/hooks";
import { plural } from "../../../engine/format.js";
import type { Status } from "../../../engine/index.js";
import { bucketOf, cutoffSelecting, orderingOf, Placement } from "../../../engine/fleet/placement.js";
import { cutoffAt, percentOf } from "../../../engine/record/share.js";
import { inert } from "../../render/inert.js";
import type { Board, Members } from "../board.js";
import { FleetMap } from "./fleet-map.js";
import { groupByKind, isTrouble, kindOf, KINDS, type Kind } from "./kinds.js";
import { Preview } from "./preview.js";

const LISTED = 5;
const NOBODY: Members = { names: [], zones: [], zoneOf: [] };

const Swatch = ({ kind }: { kind: Kind }) => (
  <i class="swatch" style={{ background: `var(--${kind})` }} aria-hidden>
    {KINDS[kind].mark}
  </i>
);

export function FleetCard({ board, status }: { board: Partial<Board>; status: Status }) {
  const members = board.members ?? NOBODY;
  const { names } = members;
  const { percent, new: candidate } = status;
  const conditions = status.actual ? board.conditions : undefined;
  const conditionOf = (node: number) => conditions?.distinct[conditions.of[node] ?? -1];
  const [query, setQuery] = useState("");
  const [pointed, setPointed] = useState<string>();
  const [slid, setSlid] = useState<number>();

  // Members come in the placement's order, so those that a percentage selects are the first so many.
  const named = useMemo(() => names.map((name) => ({ name })), [names]);
  const placement = useMemo(() => new Placement(named, status), [named, JSON.stringify(orderingOf(status))]);
  const selected = candidate ? placement.countAt(cutoffAt(percent)) : 0;
  const wanted = slid === undefined || !candidate ? selected : placement.countAt(cutoffAt(slid));
  const kinds = useMemo(
    () => names.map((_, node) => kindOf(conditionOf(node), node < selected)),
    [names, conditions, selected],
  );
  const byKind = useMemo(() => groupByKind(kinds), [kinds]);
  const listed = useMemo(() => {
    const text = query.trim().toLowerCase();
    if (text === "") return byKind.toReversed().flatMap(([kind, nodes]) => (isTrouble(kind) ? nodes : []));
    const exact = names.indexOf(text);
    const inMessage = conditions?.distinct.map(({ message }) => message.toLowerCase().includes(text));
    const found = [...names.keys()].filter(
      (node) => node !== exact && (names[node]?.includes(text) || inMessage?.[conditions?.of[node] ?? -1]),
    );
    return exact < 0 ? found : [exact, ...found];
  }, [query, byKind]);
  const at = useMemo(() => names.indexOf(pointed ?? ""), [names, pointed]);
  const bestMatch = query.trim() === "" ? undefined : listed[0];
  const node = at >= 0 ? at : bestMatch;

  if (names.length === 0)
    return <section class="quiet">The fleet is not known: no Node matches, and no agent has reported.</section>;
  const describe = (index: number) => {
    const [name = "", kind = "old"] = [names[index], kinds[index]];
    return (
      <>
        <Swatch kind={kind} /> <b>{inert(name)}</b> {KINDS[kind].label}
        <span class="quiet"> · selected from {percentOf(cutoffSelecting(bucketOf(name, status)))}%</span>
        <div>{conditionOf(index)?.message}</div>
      </>
    );
  };
  const search = (text: string) => {
    setQuery(text);
    setPointed(undefined);
  };
  return (
    <section aria-label="Fleet">
      <div class="toolbar">
        <h2>{plural(names.length, "node")}</h2>
        <ul class="legend">
          {byKind.map(([kind, nodes]) => (
            <li>
              <Swatch kind={kind} /> <b>{nodes.length.toLocaleString("en-US")}</b> {KINDS[kind].label}
            </li>
          ))}
          {!status.actual && <li class="quiet">by the record: no agent has reported</li>}
        </ul>
        <input
          type="search"
          aria-label="Find a node or an error"
          placeholder="Find a node or an error"
          value={query}
          onInput={({ currentTarget }) => search(currentTarget.value)}
        />
      </div>
      <FleetMap
        {...{ members, kinds, node }}
        now={candidate ? { count: selected, label: `${percent}%` } : undefined}
        preview={candidate && slid !== undefined && slid !== percent ? { count: wanted, label: `${slid}%` } : undefined}
        onNode={(index) => setPointed(names[index])}
      />
      {candidate && (
        <Preview
          status={status}
          flags={board.flags ?? ""}
          percent={slid ?? percent}
          onPercent={setSlid}
          moving={wanted < selected ? names.slice(wanted, selected).reverse() : names.slice(selected, wanted)}
        />
      )}
      <ul class="nodes" aria-live="polite">
        {at >= 0 && <li class="pointed">{describe(at)}</li>}
        {listed.slice(0, LISTED).map((index) => index !== at && <li>{describe(index)}</li>)}
        {listed.length > LISTED && <li class="quiet">and {(listed.length - LISTED).toLocaleString("en-US")} more</li>}
        {listed.length === 0 && query.trim() !== "" && <li class="quiet">No node matches.</li>}
      </ul>
    </section>
  );
}
