import type { RunOptions, Status } from "../../engine/index.js";
import { count } from "./lines.js";
import type { Output } from "./output.js";
import { renderStatus } from "./status.js";
import { warning, type Terminal } from "./terminal.js";

/** In a log, the same activity with other figures is repeated no more often than this. */
const REPEAT_MS = 10_000;

function progressLine({ at, stages, phase, nodes, actual, driver }: Status): string {
  const current = stages.findIndex(({ state }) => state === "current");
  const stage = current < 0 ? "" : `stage ${current + 1}/${stages.length}  `;
  const running = nodes && actual ? `${count(actual.runningNew)}/${count(nodes.total)} on new  ` : "";
  return `${at.slice(11, 19)}  ${stage}${running}${driver?.activity ?? phase}`;
}

/** A live status on a terminal, and plain lines when piped. With --json they go to standard error. */
export function showProgress(call: Output): Pick<RunOptions, "onStatus" | "onTrouble"> {
  const terminal = call.json ? call.err : call.out;
  const log = progressLog(call, terminal);
  return terminal.live ? { ...log, onStatus: (status) => terminal.draw(renderStatus(status)) } : log;
}

/** A line for each change of activity, and each trouble once. */
export function progressLog(call: Output, terminal: Terminal, prefix = "") {
  let last = { kind: "", line: "", atMs: 0, trouble: "" };
  return {
    onStatus(status: Status) {
      const line = progressLine(status).slice(8);
      const stage = status.stages.find(({ state }) => state === "current")?.percent;
      const kind = `${stage ?? 0} ${status.driver?.code ?? status.phase}`;
      const atMs = Date.parse(status.at);
      if (!status.driver || (kind === last.kind && (line === last.line || atMs - last.atMs < REPEAT_MS))) return;
      last = { kind, line, atMs, trouble: "" };
      terminal.print([prefix + progressLine(status)]);
    },
    onTrouble(message: string) {
      if (message === last.trouble) return;
      last.trouble = message;
      terminal.erase();
      call.err.print([warning(prefix + message)]);
    },
  };
}
