import { useMemo, useState } from "preact/hooks";
import { plural } from "../../../engine/format.js";
import { inert } from "../../render/inert.js";
import { zoneName, type Filter, type Row } from "./fleet.js";
import { MARKS, STATES, type Kind } from "./kinds.js";

/** Rows are added this many at a time as the table is scrolled, since a browser cannot lay out 50,000. */
const ROWS_AT_ONCE = 100;

export const Swatch = ({ kind }: { kind: Kind }) => (
  <i class="swatch" style={{ background: `var(--${kind})` }} aria-hidden>
    {MARKS[kind]}
  </i>
);

function Cells({ row: { name, zone, side, state, kind, message, selectedAt, pin } }: { row: Row }) {
  return (
    <>
      <td>
        <Swatch kind={kind} /> <b>{inert(name)}</b>
      </td>
      <td>{zoneName(zone)}</td>
      <td>{side} side</td>
      <td>{state ?? "no report"}</td>
      <td class="quiet">
        from {selectedAt}%{pin && `, pinned ${pin}`}
      </td>
      <td>{message}</td>
    </>
  );
}

export function Pointed({ row }: { row: Row }) {
  return (
    <table class="pointed" aria-live="polite">
      <tr>
        <Cells row={row} />
      </tr>
    </table>
  );
}

interface FiltersProps {
  readonly zones: readonly string[];
  readonly filter: Filter;
  readonly found: number;
  readonly onFilter: (filter: Filter) => void;
}

export function Filters({ zones, filter, found, onFilter }: FiltersProps) {
  const choice = (field: keyof Filter, values: readonly string[]) => (
    <select
      aria-label={`Filter by ${field}`}
      value={filter[field] ?? ""}
      onChange={({ currentTarget }) => onFilter({ ...filter, [field]: currentTarget.value })}
    >
      <option value="">any {field}</option>
      {values.map((value) => (
        <option value={value}>{value}</option>
      ))}
    </select>
  );
  return (
    <div class="toolbar filters">
      <input
        type="search"
        aria-label="Find a node or an error"
        placeholder="Find a node or an error"
        value={filter.text ?? ""}
        onInput={({ currentTarget }) => onFilter({ ...filter, text: currentTarget.value })}
      />
      {choice("state", STATES)}
      {choice("side", ["new", "old"])}
      {choice("zone", zones.map(zoneName))}
      <span class="quiet">{plural(found, "node")}</span>
    </div>
  );
}

export function NodeTable({ rows }: { rows: readonly Row[] }) {
  const [limit, setLimit] = useState(ROWS_AT_ONCE);
  const extend = ({ scrollTop, clientHeight, scrollHeight }: HTMLElement) => {
    if (scrollTop + 2 * clientHeight >= scrollHeight) setLimit(limit + ROWS_AT_ONCE);
  };
  const lines = useMemo(
    () =>
      rows.slice(0, limit).map((row) => (
        <tr key={row.name}>
          <Cells row={row} />
        </tr>
      )),
    [rows, limit],
  );
  return (
    <div class="nodes scrolling" tabIndex={0} onScroll={({ currentTarget }) => extend(currentTarget)}>
      <table>{lines}</table>
      {rows.length === 0 && <p class="quiet">No node matches.</p>}
    </div>
  );
}
