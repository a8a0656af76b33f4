// Node.js fires a timer at once if its delay is more than about 24.8 days.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { buildProgram } from "../../cli/program.js";
import { systemClock } from "../../engine/adapters/host/clock.js";
import { startCluster } from "../support/cluster.js";
import { newAgent } from "../support/agents.js";
import { directoryOf, startRollout } from "../support/rollout.js";
import { workdir } from "./workdir.js";

const DAY_MS = 86_400_000;
const RUNTIME_WARNING = /\(node:\d+\)/;

function durationFlagsOf(verb: string): string[] {
  const { options } = buildProgram().commands.find((command) => command.name() === verb);
  return options.filter(({ flags }) => flags.endsWith("<duration>")).map(({ long }) => long);
}

afterEach(() => void vi.useRealTimers());

test("the clock waits for all of 30 days, and can be stopped on the last", async () => {
  vi.useFakeTimers();
  const ended = [];
  systemClock.after(30 * DAY_MS, () => ended.push("after"));
  void systemClock.sleep(30 * DAY_MS).then(() => ended.push("sleep"));
  const cancel = systemClock.after(30 * DAY_MS, () => ended.push("cancelled"));
  await vi.advanceTimersByTimeAsync(30 * DAY_MS - 1);
  expect(ended).toEqual([]);
  cancel();
  await vi.advanceTimersByTimeAsync(1);
  expect(ended).toEqual(["after", "sleep"]);
});

test.for(durationFlagsOf("agent"))("agent %s 30d works, or is refused with its limit", async (flag) => {
  const server = createServer((_, response) => setTimeout(() => response.end(), 100)).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const { cwd, json } = workdir();
  await json("init old");
  const hooks = { validate: "sleep 0.1", before: "sleep 0.1", reload: "sleep 0.1", after: "sleep 0.1" };
  const probe = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  const agent = newAgent("n1", { dir: `${cwd}/cluster`, ...hooks, probe, probeTimeout: "10s" });

  const pass = startRollout([...agent.command({ once: true }), flag, "30d"]);
  onTestFinished(async () => void (await pass.stop("SIGKILL")));
  const { code, stderr } = await pass.exited;
  expect(stderr).not.toMatch(RUNTIME_WARNING);
  if (code === 2) expect(stderr).toContain("to 1h, not 30d");
  else expect([code, agent.files()], stderr).toEqual([0, { "app.yaml": "workers: 1\n" }]);
});

test("a driver with a deadline of 30 days waits for its gate, and then bakes for 30 days", async () => {
  expect(durationFlagsOf("run")).toEqual(["--bake", "--deadline"]);
  const { cwd, json } = workdir();
  await json("init old --stages 100 --deadline 30d");
  const agent = newAgent("n1", { dir: `${cwd}/cluster` });
  onTestFinished(async () => void (await agent.stop()));
  await agent.start();
  const run = (...flags: string[]) => startRollout(["run", "--dir", `${cwd}/cluster`, ...flags]);

  await json("start new --bake 0s");
  const gated = await run("--gate-command", "sleep 0.2").exited;
  expect([gated.code, gated.stderr]).toEqual([0, ""]);

  await json(`start ${directoryOf({ "app.yaml": "workers: 3" })} --bake 30d`);
  const baking = run();
  await baking.until(() => /\b(30d|29d 23h)/.test(baking.output()), "the bake");
  expect((await baking.stop()).stderr).not.toMatch(RUNTIME_WARNING);
  expect(await json("status")).toMatchObject({ phase: "progressing" });
});

test("a controller whose Lease lasts 30 days leads", async () => {
  expect(durationFlagsOf("controller")).toEqual(["--lease-duration"]);
  const cluster = await startCluster();
  onTestFinished(cluster.stop);
  const controller = startRollout(["controller", "--kubeconfig", cluster.kubeconfig, "--lease-duration", "30d"]);
  await controller.until(() => controller.stdout().includes('"leading"'), "it to lead");
  expect(await controller.stop()).toMatchObject({ code: 0, stderr: "" });
});
