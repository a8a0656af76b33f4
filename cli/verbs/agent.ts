import { setFlagsFromString } from "node:v8";
import {
  EXIT_CODES,
  LIMITS,
  parseAgentSettings,
  readInputFile,
  runAgent,
  type AgentEvent,
} from "../../engine/index.js";
import { AGENT } from "../flags/sets.js";
import type { Invocation } from "../input/invocation.js";
import { dim, yellow } from "../render/lines.js";

/** An agent is idle nearly always and runs on every node, so it trades the compilers and a growing nursery for memory. */
const SMALL_HEAP = "--semi-space-growth-factor=1 --optimize-for-size --no-opt --no-sparkplug";
const EXIT_CODE_OF_OUTCOME = {
  "on-side": 0,
  unfinished: EXIT_CODES.unavailable,
  holding: EXIT_CODES.refused,
  reverted: EXIT_CODES.failed,
};

export async function agentVerb(call: Invocation) {
  setFlagsFromString(SMALL_HEAP);
  const { config, ...flags } = call.read(AGENT);
  const file =
    config === undefined ? {} : parseAgentSettings(await readInputFile(config, LIMITS.documentBytes), config);
  // A single pass keeps standard output for its result.
  const log = (flags.once ?? flags.boot) ? call.err : call.out;
  // A node needs its agent more than its log.
  if (log === call.out) process.stdout.removeAllListeners("error").on("error", () => undefined);
  const onEvent = (event: AgentEvent) => {
    const time = new Date().toISOString();
    if (call.json) log.json({ time, ...event }, { compact: true });
    else log.print([[dim(`${time} `), event.level === "warn" ? yellow(event.message) : event.message]]);
  };
  // The flag is true unless --no-read-back is given, and that must not outrank the file.
  const readBack = flags.readBack && file.readBack;
  const result = await runAgent({ ...file, ...call.connection, ...flags, readBack, onEvent, signal: call.signal });
  if (!result) return 0;
  call.show(result, ({ node, outcome, side }) => [
    `${node}: ${outcome === "on-side" ? `on the ${side ?? "old"} side` : outcome}`,
  ]);
  if (result.reason === "unreachable" && result.outcome === "holding") return EXIT_CODES.unavailable;
  return EXIT_CODE_OF_OUTCOME[result.outcome];
}
