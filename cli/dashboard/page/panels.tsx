import { formatDuration, plural } from "../../../engine/format.js";
import type { StageView, Status } from "../../../engine/index.js";
import { percentAfter, remarksOn } from "../../render/event.js";
import { byError } from "../../render/failures.js";
import type { Board } from "../board.js";

const EVENTS_SHOWN = 100;

function stageNote({ state, bakeMs, bakeLeftMs, approve }: StageView, { phase }: Status): string {
  if (state === "done") return "done";
  if (state === "ahead") return approve ? "needs approval" : `bakes ${formatDuration(bakeMs)}`;
  if (phase !== "progressing") return phase;
  if (bakeLeftMs === null) return "settling";
  return bakeLeftMs > 0 ? `${formatDuration(Math.ceil(bakeLeftMs / 1000) * 1000)} left` : "at the gates";
}

/** A stage goes further than its name when a person advanced past it, or when it had to be raised to select a node. */
function realShare({ stage, percent }: StageView): string {
  const real = `${Number(percent.toFixed(2))}%`;
  return stage.endsWith("%") && stage !== real && stage !== `${percent}%` ? ` (at ${real})` : "";
}

export function Stages({ status }: { status: Status }) {
  const baked = ({ state, bakeMs, bakeLeftMs }: StageView) =>
    bakeLeftMs === null ? Number(state === "done") : 1 - bakeLeftMs / (bakeMs || 1);
  return (
    <ol class="stages" aria-label="Stages">
      {status.stages.map((stage) => (
        <li class={stage.state} aria-current={stage.state === "current" ? "step" : undefined}>
          <b>
            {stage.stage}
            <span class="quiet">{realShare(stage)}</span>
          </b>
          <small>
            {stage.nodes !== null && `${plural(stage.nodes, "node")} · `}
            {stageNote(stage, status)}
          </small>
          <i style={{ width: `${100 * baked(stage)}%` }} />
        </li>
      ))}
    </ol>
  );
}

export function Failures({ status: { failures } }: { status: Status }) {
  if (failures.length === 0) return null;
  return (
    <section aria-label="Failures" class="failures">
      <h2>This attempt failed on {plural(failures.length, "node")}</h2>
      <ul class="scrolling" tabIndex={0}>
        {byError(failures).map(({ nodes, message }) => (
          <li>
            <b>{nodes.join(", ")}</b>: {message}
          </li>
        ))}
      </ul>
    </section>
  );
}

export function Diff({ diff }: { diff: Board["diff"] | undefined }) {
  const classes: Record<string, string> = { "+": "added", "-": "removed", "@": "quiet" };
  return (
    <section aria-label="Diff">
      <h2>Old against new</h2>
      {diff?.items.length === 0 && <p class="quiet">{diff.problem ?? "Nothing differs."}</p>}
      {diff?.items.map(({ name, change, lines, linesLeftOut }) => (
        <>
          <h3>
            {name} <span class="quiet">{change}</span>
          </h3>
          <pre tabIndex={0}>
            {lines.map((line) => (
              <span class={classes[line.charAt(0)]}>{line}</span>
            ))}
            {linesLeftOut > 0 && <span class="quiet">{linesLeftOut} more lines: rollout diff</span>}
          </pre>
        </>
      ))}
    </section>
  );
}

export function Events({ events }: { events: Board["events"] | undefined }) {
  const latest = events?.items.slice(-EVENTS_SHOWN).reverse() ?? [];
  return (
    <section aria-label="History">
      <h2>History</h2>
      {latest.length === 0 && <p class="quiet">{events?.problem ?? "Nothing has happened yet."}</p>}
      <table>
        {latest.map((event) => (
          <tr>
            <td class="quiet">{event.at.slice(0, 19).replace("T", " ")} UTC</td>
            <td>
              <b>{event.action}</b>
              {percentAfter(event) &&
                ` ${/^(advance|rollback|revert)$/.test(event.action) ? "to" : "at"} ${percentAfter(event)}`}
            </td>
            <td>
              <code>{event.revision}</code>
            </td>
            <td class="quiet">{event.by}</td>
            <td>{remarksOn(event)}</td>
          </tr>
        ))}
      </table>
    </section>
  );
}
