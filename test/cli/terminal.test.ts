// The command in a real terminal, which tmux plays, and in real shells.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { describeWith } from "../support/describe-with.js";
import { runProcess, startProcess, tempDir, until } from "../support/processes.js";
import { rollout, ROLLOUT, startRollout } from "../support/rollout.js";
import { workdir } from "./workdir.js";

/** An 80-column terminal of its own, running one command. */
async function terminal(command, cwd = tempDir()) {
  const socket = ["-u", "-S", join(tempDir(), "tmux"), "-f", "/dev/null"];
  const server = startProcess("tmux", [...socket, "-D"]);
  onTestFinished(() => server.stop());
  const tmux = (...args) => runProcess("tmux", ["-N", ...socket, ...args]);
  await until(
    async () => (await tmux("new-session", "-d", "-x", "80", "-y", "24", "-c", cwd, command)).code === 0,
    "tmux",
  );
  const screen = async (...flags) =>
    (await tmux("capture-pane", "-p", "-J", "-S", "-", ...flags)).stdout.replace(/ +$/gm, "").trimEnd();
  const untilShown = (text) => until(async () => (await screen()).includes(text) && screen(), text);
  return { screen, untilShown, type: (...keys) => tmux("send-keys", ...keys) };
}

describeWith(["tmux", "zsh", "fish"], "in a terminal", () => {
  test.for(["", "1"])("status --watch redraws one page in place, with NO_COLOR=%j", async (NO_COLOR) => {
    const { cwd, json, run } = workdir();
    await json("init old");
    await json("start new --salt 7");
    const watch = `NO_COLOR=${NO_COLOR} ${process.execPath} ${ROLLOUT} status --watch --dir cluster --fleet fleet.txt`;
    const { untilShown, screen } = await terminal(watch, cwd);
    await untilShown("progressing at 0%");
    await json("advance --to 25");
    await run(["pause", "--reason", "a long reason ".repeat(8)]);
    await untilShown("paused at 25%");
    const page = (await run("status --fleet fleet.txt")).stdout.trimEnd();
    await expect.poll(screen).toBe(page);
    expect(Math.max(...page.split("\n").map((line) => line.length))).toBeLessThanOrEqual(80);
    expect((await screen("-e")).includes("\x1b[")).toBe(NO_COLOR === "");
  });

  test.for([
    ["bash", "bash --norc", "source"],
    ["zsh", "zsh -f", "autoload -U compinit; compinit -u -D; source"],
    ["fish", "fish --no-config --private", "source"],
  ])("%s completes verbs, flags and choices", async ([shell, command, load]) => {
    const home = tempDir();
    writeFileSync(join(home, "script"), (await rollout(["completion", shell])).stdout);
    const { type, untilShown } = await terminal(`HOME=${home} ${command}`, home);
    await type(`${load} ./script; expr 6 '*' 7`, "Enter");
    await untilShown("42");
    await type("rollout age", "Tab", "--dri", "Tab", "repa", "Tab");
    expect(await untilShown("--drift repair")).toContain("rollout agent --drift repair");
  });
});

test("in a pipe, status --watch prints each change once, with no escape codes", async () => {
  const { cwd, json } = workdir();
  await json("start new");
  const watch = startRollout(["status", "--watch", "--dir", "cluster"], { cwd });
  await watch.until(() => watch.stdout().includes("at 0%"), "the first page");
  await json("advance --to 25");
  await watch.until(() => watch.stdout().includes("at 25%"), "the second page");
  const { code, stdout } = await watch.stop("SIGINT");
  expect([code, stdout.match(/^Phase/gm).length, stdout.includes("\x1b")]).toEqual([0, 2, false]);
});
