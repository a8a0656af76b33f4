import { setFlagsFromString } from "node:v8";
import { parseAgentSettings } from "../../engine/app/agent-settings.js";
import { readInputFile } from "../../engine/adapters/host/input-file.js";
import { runAgent, type AgentOptions } from "../../engine/app/agent.js";
import type { AgentEvent } from "../../engine/agent/agent.js";
import { EXIT_CODES } from "../../engine/base/errors.js";
import { LIMITS } from "../../engine/base/limits.js";
import type { Invocation } from "../invocation.js";
import { dim, yellow } from "../render/lines.js";

/** An agent is idle nearly always and runs on every node, so it trades the compilers and a growing nursery for memory. */
const SMALL_HEAP = "--semi-space-growth-factor=1 --optimize-for-size --no-opt --no-sparkplug";

export default async function (call: Invocation<AgentOptions & { config?: string; allowField?: string[] }>) {
  setFlagsFromString(SMALL_HEAP);
  const { flags, out, err } = call;
  const local: AgentOptions =
    flags.config === undefined
      ? {}
      : parseAgentSettings(await readInputFile(flags.config, LIMITS.documentBytes), flags.config);
  const single = flags.once ?? flags.boot;
  // A single pass keeps standard output for its result.
  const log = single ? err : out;
  const onEvent = (event: AgentEvent) => {
    const time = new Date().toISOString();
    if (flags.json) log.json({ time, ...event }, { compact: true });
    else log.print([[dim(`${time} `), event.level === "warn" ? yellow(event.message) : event.message]]);
  };
  // --no-read-back is true unless given, which must not outrank the file.
  const merged = { allowFields: flags.allowField ?? local.allowFields, readBack: flags.readBack && local.readBack };
  const result = await runAgent({ ...local, ...flags, ...merged, onEvent, signal: call.signal });
  if (!result) return 0;
  call.show(result, ({ node, outcome, side }) => [
    `${node}: ${outcome === "on-side" ? `on the ${side ?? "old"} side` : outcome}`,
  ]);
  if (result.reason === "unreachable" && result.outcome === "holding") return EXIT_CODES.unavailable;
  return { "on-side": 0, unfinished: EXIT_CODES.unavailable, holding: EXIT_CODES.refused, reverted: EXIT_CODES.failed }[
    result.outcome
  ];
}
