import { EXIT_CODES } from "../../engine/errors.js";
import { exampleFiles, exampleNodes } from "../demo/example.js";
import { ExampleNodes } from "../demo/nodes.js";
import { Presenter } from "../demo/presenter.js";
import { enterSandbox } from "../demo/sandbox.js";
import { badRollout, goodRollout, setUp } from "../demo/story.js";
import type { Invocation } from "../invocation.js";
import { nextStep } from "../render/terminal.js";

const SIZE = 60;
const STRATEGY = "stages: [5, 25, 50, 100]\nbake: 1s\ndeadline: 1m\nmaxInFlight: 25%\n";
const INTERRUPTED = Symbol("interrupted");

export default async function ({ flags, out, err }: Invocation) {
  const stop = new AbortController();
  // Not `once`: under npm one Ctrl-C arrives twice, and the second must not cut the clean-up short.
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(name, () => stop.abort(INTERRUPTED));
  const root = enterSandbox(exampleFiles(SIZE, STRATEGY));
  const terminal = flags.json ? err : out;
  const nodes = new ExampleNodes(
    exampleNodes(SIZE).map(({ name }) => name),
    "500ms",
  );
  const cast = { nodes, show: new Presenter(terminal, flags.json ?? false, stop.signal) };
  try {
    await setUp(cast, root);
    nodes.start(stop);
    await nodes.settled(stop.signal);
    await goodRollout(cast);
    await badRollout(cast);
    terminal.print(["", nextStep("rollout --help")]);
    return 0;
  } catch (error) {
    if (error !== INTERRUPTED) throw error;
    return EXIT_CODES.unavailable;
  } finally {
    stop.abort();
    await nodes.stopped();
  }
}
