import { render } from "preact";
import { useEffect } from "preact/hooks";
import type { Status } from "../../../engine/index.js";
import type { Board } from "../board.js";
import { Actions } from "./commands.js";
import { FleetCard } from "./fleet-card.js";
import { Gates } from "./gates.js";
import { Heading, progressOf } from "./heading.js";
import { Inventory } from "./inventory.js";
import { Diff, Events, Failures, Stages } from "./panels.js";
import { RecordList, ToRecordList } from "./record-list.js";
import { formatTime } from "../../render/waits.js";
import { useBoard } from "./use-board.js";

function Record({ board, status, isStale }: { board: Partial<Board>; status: Status; isStale: boolean }) {
  const { trouble, fleetProblem, flags = "" } = board;
  // The status repeats its trouble as a warning, and that has a place of its own.
  const warnings = status.warnings.filter((warning) => !trouble || !warning.endsWith(trouble));
  return (
    <>
      <Heading status={status} warnings={fleetProblem ? [...warnings, fleetProblem] : warnings} />
      <Failures status={status} />
      <Stages status={status} />
      <FleetCard board={board} status={status} isStale={isStale} />
      <Actions status={status} flags={flags} isStale={isStale} />
      <div class="pair">
        <Gates status={status} />
        <Diff diff={board.diff} />
      </div>
      <Inventory record={board.shown ?? ""} />
      <Events events={board.events} />
    </>
  );
}

function App() {
  const { board, lost } = useBoard();
  const { status, shown, listOnly } = board;
  const trouble = lost ? "The dashboard's process is not answering." : board.trouble;
  useEffect(() => {
    document.title = status ? `${status.name}: ${progressOf(status)}` : "hashroll";
  }, [status]);
  if (listOnly && !lost) return <RecordList board={board} />;
  return (
    <>
      <main class={trouble && status ? "stale" : undefined}>
        {trouble && (
          <p class="note paused trouble" role="alert">
            {status && <b>Out of date. </b>}
            {trouble}
            {status && ` This is how it stood at ${formatTime(status.at, new Date().toISOString())}.`}
          </p>
        )}
        {!status && !trouble && <p class="quiet">Reading the record…</p>}
        {status && <Record key={shown} board={board} status={status} isStale={Boolean(trouble)} />}
      </main>
      <ToRecordList board={board} />
      <RecordList board={board} />
    </>
  );
}

render(<App />, document.body);
