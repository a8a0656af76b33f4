import { render } from "preact";
import { useEffect } from "preact/hooks";
import type { Listed, Status } from "../../../engine/index.js";
import { FleetCard } from "./fleet-card.js";
import { Gates } from "./gates.js";
import { Diff, Events, Stages } from "./panels.js";
import { useBoard } from "./use-board.js";

function RecordLink({ record, shown }: { record: Listed; shown: string | undefined }) {
  const key = `${record.namespace}/${record.name}`;
  const phase = record.problem === null ? record.phase : "unreadable";
  return (
    <a href={`#${key}`} aria-current={key === shown ? "page" : undefined}>
      <small>{record.namespace}/</small>
      <b>{record.name}</b>
      <small>
        <i class={`dot ${phase}`} /> {phase}
        {record.problem === null && record.new && ` at ${record.percent}%`}
      </small>
    </a>
  );
}

const progressOf = ({ phase, percent, new: candidate }: Status) => (candidate ? `${phase} at ${percent}%` : phase);

function Heading({ status }: { status: Status }) {
  const { name, namespace, phase, old, new: candidate, attempt, reason, warnings } = status;
  return (
    <>
      <header>
        <h1>
          <span class="quiet">{namespace}/</span>
          {name}
        </h1>
        <span class={`badge ${phase}`}>{progressOf(status)}</span>
        <p class="quiet">
          old <code>{old.revision.slice(0, 12)}</code>
          {candidate && (
            <>
              {" → "}new <code>{candidate.revision.slice(0, 12)}</code> · attempt {attempt}
            </>
          )}
        </p>
      </header>
      {reason && <p class={`note ${phase}`}>{reason.message}</p>}
      {warnings.map((warning) => (
        <p class="note paused">{warning}</p>
      ))}
    </>
  );
}

function App() {
  const { board, lost } = useBoard();
  const { status, shown, records } = board;
  const trouble = lost ? "The dashboard's process is not answering." : board.trouble;
  useEffect(() => {
    document.title = status ? `${status.name}: ${progressOf(status)}` : "hashroll";
  }, [status]);
  return (
    <>
      <nav aria-label="Records">
        <div class="brand">
          <img src="icon.svg" alt="" /> hashroll
        </div>
        <small>{board.location}</small>
        {records?.items.map((record) => (
          <RecordLink record={record} shown={shown} />
        ))}
        {records?.problem && <small>{records.problem}</small>}
      </nav>
      <main class={trouble && status ? "stale" : undefined}>
        {trouble && (
          <p class="note paused trouble" role="alert">
            {status && <b>Out of date. </b>}
            {trouble}
          </p>
        )}
        {!status && !trouble && <p class="quiet">Reading the record…</p>}
        {status && (
          <>
            <Heading status={{ ...status, warnings: board.trouble ? [] : status.warnings }} />
            <Stages status={status} />
            <FleetCard key={shown} board={board} status={status} />
            <div class="pair">
              <Gates status={status} />
              <Diff diff={board.diff} />
            </div>
            <Events events={board.events} />
          </>
        )}
      </main>
    </>
  );
}

render(<App />, document.body);
