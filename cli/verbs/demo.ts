import { EXIT_CODES } from "../../engine/index.js";
import { exampleFiles, exampleNodes } from "../demo/example.js";
import { ExampleNodes } from "../demo/nodes.js";
import { Presenter } from "../demo/presenter.js";
import { enterSandbox } from "../demo/sandbox.js";
import { badRollout, goodRollout, setUp } from "../demo/story.js";
import { DEMO } from "../flags/sets.js";
import type { Invocation } from "../input/invocation.js";
import { nextStep } from "../render/terminal.js";

/** A terminal wants it over soon, and a page wants something to watch. */
const QUICK = { size: 60, reportEvery: "500ms", strategy: "stages: [5, 25, 50, 100]\nbake: 1s\nmaxInFlight: 25%\n" };
const SLOW = { size: 240, reportEvery: "4s", strategy: "stages: [1, 5, 25, 50, 100]\nbake: 6s\nmaxInFlight: 10%\n" };
const INTERRUPTED = Symbol("interrupted");

export async function demoVerb(call: Invocation) {
  const { dashboard, port } = call.read(DEMO);
  const { size, reportEvery, strategy } = dashboard ? SLOW : QUICK;
  const stop = new AbortController();
  // Not `once`: under npm one Ctrl-C arrives twice, and the second must not cut the clean-up short.
  for (const name of ["SIGINT", "SIGTERM"] as const) process.on(name, () => stop.abort(INTERRUPTED));
  // The command that is running must stop too, and it listens only for those two.
  process.on("SIGHUP", () => process.emit("SIGTERM"));
  const root = enterSandbox(exampleFiles(size, strategy));
  const names = exampleNodes(size).map(({ name }) => name);
  const nodes = new ExampleNodes(names, reportEvery);
  const presenter = new Presenter(call, stop.signal);
  const demo = { nodes, presenter };
  try {
    await setUp(demo, root);
    nodes.start(stop);
    await nodes.settled(stop.signal);
    const page = dashboard ? await (await import("../demo/page.js")).openPage(demo, port) : undefined;
    await goodRollout(demo);
    if (page) await presenter.pause(4000);
    await badRollout(demo);
    if (page) presenter.say("The page stays up until Ctrl-C.");
    await page?.closed;
    presenter.terminal.print(["", nextStep("rollout --help")]);
    return 0;
  } catch (error) {
    if (error !== INTERRUPTED) throw error;
    return EXIT_CODES.unavailable;
  } finally {
    stop.abort();
    await nodes.stopped();
  }
}
