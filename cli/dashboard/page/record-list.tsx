import { plural } from "../../../engine/format.js";
import type { Board, Entry } from "../board.js";

const ILL_STATES = ["unhealthy", "holding", "silent", "drifted"] as const;

function Marks({ record }: { record: Entry }) {
  const { actual, failures = 0, lacksDriver, stale } = record.health ?? {};
  return (
    <span class="marks">
      {failures > 0 && <span class="badge fail">failed on {plural(failures, "node")}</span>}
      {ILL_STATES.filter((state) => actual?.[state]).map((state) => (
        <span class="badge" style={{ "--tone": `var(--${state})` }}>
          {actual?.[state].toLocaleString("en-US")} {state}
        </span>
      ))}
      {record.problem === null && record.frozen && <span class="badge wait">frozen</span>}
      {record.problem === null && record.reverts !== null && <span class="badge pause">reverting</span>}
      {lacksDriver && <span class="badge pause">no driver</span>}
      {stale && <span class="badge abstain">out of date</span>}
    </span>
  );
}

function RecordLink({ record, board }: { record: Entry; board: Partial<Board> }) {
  const phase = record.problem === null ? record.phase : "unreadable";
  return (
    <a
      href={`#${record.key}`}
      aria-current={record.key === board.shown ? "page" : undefined}
      onClick={() => scrollTo(0, 0)}
    >
      {record.location !== board.location && <small>{record.location}</small>}
      <small>{record.namespace}/</small>
      <b>{record.name}</b>
      <small>
        <i class={`dot ${phase}`} /> {phase}
        {record.problem === null && record.new && ` at ${record.percent}%`}
      </small>
      <Marks record={record} />
    </a>
  );
}

/** On a narrow screen the list comes after the record. It is no link, since the address names the record. */
export function ToRecordList({ board: { records } }: { board: Partial<Board> }) {
  return (
    <button class="to-records" onClick={() => document.querySelector("nav")?.scrollIntoView()}>
      Records{records && ` (${records.items.length})`}
    </button>
  );
}

export function RecordList({ board }: { board: Partial<Board> }) {
  const { records, location } = board;
  return (
    <nav aria-label="Records">
      <div class="brand">
        <img src="icon.svg" alt="" /> hashroll
      </div>
      <small>{location}</small>
      {records?.items.map((record) => (
        <RecordLink key={record.key} record={record} board={board} />
      ))}
      {records?.problem && <small>{records.problem}</small>}
      {records?.items.length === 0 && !records.problem && <small>No records yet. Next: rollout start PATH</small>}
    </nav>
  );
}
