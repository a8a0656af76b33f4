import { useMemo, useState } from "preact/hooks";
import { plural } from "../../../engine/format.js";
import type { Status } from "../../../engine/index.js";
import type { Board, Members, Move } from "../board.js";
import { FleetMap } from "./fleet-map.js";
import { matching, rowsOf, worstFirst, type Filter } from "./fleet.js";
import { STATES } from "./kinds.js";
import { Filters, NodeTable, Pointed, Swatch } from "./node-table.js";
import { isAhead, Preview } from "./preview.js";

const NOBODY: Members = { names: [], zones: [], zoneOf: [], selectedAt: [] };

const Count = ({ of = 0 }: { of: number | undefined }) => <b>{of.toLocaleString("en-US")}</b>;

/** The two lines of `status`: where nodes should be, and where they say they are. */
function Counts({ status: { nodes, actual, new: candidate } }: { status: Status }) {
  return (
    <>
      {candidate && (
        <ul class="legend" aria-label="Target">
          <li class="quiet">Target</li>
          {(["new", "old"] as const).map((side) => (
            <li>
              <Swatch kind={side} /> <Count of={nodes?.[side]} /> on {side}
            </li>
          ))}
        </ul>
      )}
      <ul class="legend" aria-label="Actual">
        <li class="quiet">Actual</li>
        {STATES.filter((state) => actual?.[state]).map((state) => (
          <li>
            {state !== "updated" && <Swatch kind={state} />} <Count of={actual?.[state]} /> {state}
          </li>
        ))}
        {!actual && <li>no agent has reported</li>}
      </ul>
    </>
  );
}

export function FleetCard({ board, status, isStale }: { board: Partial<Board>; status: Status; isStale: boolean }) {
  const members = board.members ?? NOBODY;
  const { names, selectedAt } = members;
  const { percent, new: candidate } = status;
  const conditions = (status.actual && board.conditions) ?? undefined;
  const selected = status.nodes?.new ?? 0;
  const [filter, setFilter] = useState<Filter>({});
  const [pointed, setPointed] = useState<string>();
  const [move, setMove] = useState<Move>();

  const rows = useMemo(
    () => rowsOf(members, conditions, status),
    [members, conditions, selected, JSON.stringify(status.pins)],
  );
  const kinds = useMemo(() => rows.map(({ kind }) => kind), [rows]);
  const sorted = useMemo(() => worstFirst(rows), [rows]);
  const found = useMemo(() => matching(sorted, filter), [sorted, filter]);
  const pointedRow = useMemo(() => (pointed === undefined ? undefined : rows[names.indexOf(pointed)]), [rows, pointed]);
  const bestMatch = filter.text?.trim() ? found[0] : undefined;
  const ahead = isAhead(move, status) ? move : undefined;
  const wanted = ahead ? selectedAt.findLastIndex((least) => least <= ahead.to) + 1 : selected;

  if (names.length === 0)
    return <section class="quiet">The fleet is not known: no Node matches, and no agent has reported.</section>;
  const refilter = (next: Filter) => {
    setFilter(next);
    setPointed(undefined);
  };
  return (
    <section aria-label="Fleet">
      <div class="toolbar">
        <h2>{plural(status.nodes?.total ?? 0, "node")}</h2>
        <Counts status={status} />
      </div>
      <FleetMap
        {...{ members, kinds, node: (pointedRow ?? bestMatch)?.index }}
        now={candidate ? { count: selected, label: `${percent}%` } : undefined}
        preview={ahead && { count: wanted, label: `${ahead.to}%` }}
        onNode={(index) => setPointed(names[index])}
      />
      {candidate && (
        <Preview
          {...{ status, isStale, move, record: board.shown ?? "", flags: board.flags ?? "" }}
          onMove={setMove}
          moving={wanted < selected ? names.slice(wanted, selected).reverse() : names.slice(selected, wanted)}
        />
      )}
      {pointedRow && <Pointed row={pointedRow} />}
      <Filters zones={members.zones} filter={filter} found={found.length} onFilter={refilter} />
      <NodeTable key={JSON.stringify(filter)} rows={found} />
    </section>
  );
}
