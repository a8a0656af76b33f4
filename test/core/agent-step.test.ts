// Transcripts of the agent's step. Each line is what the machine is told, and after the arrow what it then waits for:
// its phase, "+after" while the after hook runs, what its one file holds, and what it reports, with its request for a drain.
//
//   record OLD [NEW PERCENT]   the record changes        ok, fail        the phase's action ends
//   wait SECONDS               time passes               full            it ends for want of room
//   restart, reboot            only the state survives   after ok|fail   the after hook ends
//   edit                       someone edits the file    lost            the record cannot be read
//   mark drained|other|none    its Node is read: drained for its own request, for another, or not at all
import { expect, test } from "vitest";
import { conditionOf, hasNews } from "../../engine/agent/condition.js";
import { newMachine } from "../../engine/agent/machine.js";
import { NO_STATE } from "../../engine/agent/state.js";
import { step } from "../../engine/agent/step.js";

const ref = { namespace: "default", name: "web" };
const SETTINGS = { node: "n1", bootId: "1", mode: "agent", join: "apply", drift: "repair", needsHooks: () => false };

/** The node has one file, which holds v1. Reading and writing it take no line of their own. */
function replay(transcript, settings = {}) {
  let machine = newMachine({ ...SETTINGS, probeEveryMs: 5000, probeTimeoutMs: 2000, ...settings }, NO_STATE);
  let [view, nowMs, file] = [{}, 0, { bytes: Buffer.from("v1"), access: { mode: 0o644 } }];
  const tell = (action?, result = {}) =>
    (machine = step(machine, { nowMs, random: 0, view, finished: action && { action, result } }));
  const restart = (changes?) => tell(void (machine = newMachine({ ...machine.settings, ...changes }, machine.state)));
  const events = {
    record(old, candidate, percent = "0") {
      const data = { percent, "old.a": old, ...(candidate && { "new.a": candidate }) };
      tell(void (view = { snapshot: { ref, contents: { data } } }));
    },
    mark(kind) {
      const id = kind === "other" ? "another" : machine.state.drain.id;
      tell(machine.action, { mark: kind === "none" ? undefined : { id, step: "drained" } });
    },
    lost: () => tell(void (view = { ...view, error: "unreachable" })),
    ok: () => tell(machine.action),
    fail: () => tell(machine.action, { problem: "no" }),
    full: () => tell(machine.action, { error: { code: "disk", message: "ENOSPC" } }),
    after: (how) => tell(machine.afterHook, how === "ok" ? {} : { problem: "no" }),
    wait: (seconds) => tell(void (nowMs += seconds * 1000)),
    edit: () => (file = { ...file, bytes: Buffer.from("edited") }),
    restart: (mode = machine.settings.mode) => restart({ mode }),
    reboot: (mode = "agent") => restart({ bootId: `${machine.settings.bootId}+`, mode }),
  };

  const lines = transcript.trim().split(/\s*\n\s*/);
  const actual = lines.map((line) => {
    const [told] = line.split(" -> ");
    const [event, ...words] = told.trim().split(" ");
    events[event](...words);
    for (let { action } = machine; action?.kind === "read" || action?.kind === "write"; { action } = machine) {
      if (action.kind === "write") file = action.plan.replacements.get("a") ?? file;
      tell(action, { found: new Map([["a", file]]) });
    }
    const { state, reason, drain } = hasNews(machine) ? conditionOf(machine) : {};
    const waitsFor = [
      machine.phase.name,
      machine.afterHook && "+after",
      String(file.bytes),
      state,
      reason,
      drain && `(${drain.step})`,
    ];
    return `${told} -> ${waitsFor.filter(Boolean).join(" ")}`;
  });
  expect(actual).toEqual(lines);
}

const ON_V1 = `
  record v1          -> checking-health v1
  ok                 -> settled v1 ready`;
const RELOADING_V2 = `${ON_V1}
  record v1 v2 100   -> validating v1 applying
  ok                 -> probing-before v1 applying
  ok                 -> preparing v1 applying
  ok                 -> reloading v2 applying`;
const ON_V2 = `${RELOADING_V2}
  ok                 -> probing v2 applying
  ok                 -> verifying v2 applying
  ok                 -> settled v2 ready`;

test("a candidate is applied, and its promotion changes nothing", () =>
  replay(`${ON_V2}
  record v2          -> settled v2 ready`));

test("the way back is neither validated nor verified", () =>
  replay(`${ON_V2}
  record v1 v2 0     -> preparing v2 applying
  ok                 -> reloading v1 applying
  ok                 -> probing v1 applying
  ok                 -> settled v1 ready`));

test("a probe is tried again until its deadline, and then the node rescues itself", () =>
  replay(`${RELOADING_V2}
  ok                 -> probing v2 applying
  fail               -> probing v2 applying
  wait 2             -> probing v2 applying
  fail               -> preparing v2 failed probe-failed
  ok                 -> reloading v1 failed probe-failed`));

test("an invalid candidate changes no file", () =>
  replay(`${ON_V1}
  record v1 v2 100   -> validating v1 applying
  fail               -> settled v1 failed validate-failed`));

test("a service that was sick before is not blamed on the candidate, which is tried again once it is well", () =>
  replay(`${ON_V1}
  record v1 v2 100   -> validating v1 applying
  ok                 -> probing-before v1 applying
  fail               -> preparing v1 applying
  ok                 -> reloading v2 applying
  fail               -> preparing v2 applying
  ok                 -> reloading v1 applying
  ok                 -> probing v1 applying
  ok                 -> settled v1 unhealthy unhealthy-before
  wait 1             -> checking-health v1
  ok                 -> validating v1 applying`));

test("a restart in mid-apply reloads again", () =>
  replay(`${RELOADING_V2}
  restart            -> validating v2 applying
  ok                 -> reloading v2 applying`));

test("a reboot in mid-apply is the candidate's failure", () =>
  replay(`${RELOADING_V2}
  reboot             -> preparing v2 failed interrupted`));

test("a restart reports no health before its first probe", () =>
  replay(`${ON_V2}
  restart            -> checking-health v2
  ok                 -> settled v2 ready`));

test("without the record, a node does not enter a candidate", () =>
  replay(`${ON_V1}
  record v1 v2 100   -> validating v1 applying
  lost               -> settled v1 applying`));

test("a drain that fails is undone, and tried again later", () =>
  replay(
    `${ON_V1}
  record v1 v2 100   -> validating v1 applying
  ok                 -> probing-before v1 applying
  ok                 -> running-before-hook v1 applying
  fail               -> settled +after v1 holding before-failed
  after ok           -> settled v1 holding before-failed
  wait 1             -> validating v1 applying`,
    { needsHooks: () => true },
  ));

test("a rollback gives the candidate's reload six seconds", () =>
  replay(`${RELOADING_V2}
  record v1 v2 0     -> reloading v2 applying
  wait 5             -> reloading v2 applying
  wait 1             -> preparing v2 applying`));

test("a full disk holds the node where it is", () =>
  replay(`${ON_V1}
  record v1 v2 100   -> validating v1 applying
  full               -> settled v1 holding disk
  wait 1             -> validating v1 applying`));

test("a local edit is repaired before the service is probed", () =>
  replay(`${ON_V1}
  edit               -> settled edited ready
  wait 5             -> preparing edited applying
  ok                 -> reloading v1 applying
  ok                 -> probing v1 applying
  ok                 -> settled v1 ready drift-repaired`));

test("the boot pass writes the files, and leaves the rest", () =>
  replay(
    `
  record v1 v2 100   -> validating v1 applying
  ok                 -> preparing v1 applying
  ok                 -> settled v2 applying`,
    { mode: "boot" },
  ));

/** Going to v2 takes this. With `both`, the service says the same of leaving it. */
function needing(disruption, more = {}, both = true) {
  const of = (plan) => (both || String(plan.files.get("a")) === "v2" ? disruption : "restart");
  return { disrupting: { of, drainedBy: "driver", canReboot: true, timeoutMs: 60_000, freshUntilMs: -1, ...more } };
}

const VALIDATED_V2 = `${ON_V1}
  record v1 v2 100   -> validating v1 applying
  ok                 -> probing-before v1 applying`;
const WAITING = `${VALIDATED_V2}
  ok                 -> awaiting-drain v1 applying awaiting-drain (waiting)`;
const DRAINED_FOR_V2 = `${WAITING}
  mark drained       -> preparing v1 applying (applying)
  ok                 -> reloading v2 applying (applying)`;
const ON_DRAINED_V2 = `${DRAINED_FOR_V2}
  ok                 -> probing v2 applying (applying)
  ok                 -> verifying v2 applying (applying)
  ok                 -> settled v2 ready`;
const WAITING_TO_GO_BACK = `${ON_DRAINED_V2}
  record v1 v2 0     -> awaiting-drain v2 applying awaiting-drain (waiting)
  mark none          -> awaiting-drain v2 applying awaiting-drain (waiting)`;
const REBOOTING = `${DRAINED_FOR_V2}
  ok                 -> rebooting v2 applying rebooting (applying)`;

test("a candidate waits for the mark that answers its own request, however long that takes", () =>
  replay(
    `${WAITING}
  mark other         -> awaiting-drain v1 applying awaiting-drain (waiting)
  wait 60            -> awaiting-drain v1 applying awaiting-drain (waiting)
  mark none          -> settled v1 holding not-drained (waiting)
  wait 1             -> validating v1 applying (waiting)
  ok                 -> probing-before v1 applying (waiting)
  ok                 -> awaiting-drain v1 applying awaiting-drain (waiting)
  mark drained       -> preparing v1 applying (applying)`,
    needing("drain"),
  ));

test("a rollback withdraws a request that is still waiting", () =>
  replay(
    `${WAITING}
  record v1 v2 0     -> settled v1 ready`,
    needing("drain"),
  ));

test("a node that fails the candidate goes back under the same drain", () =>
  replay(
    `${DRAINED_FOR_V2}
  fail               -> preparing v2 failed reload-failed (applying)
  ok                 -> reloading v1 failed reload-failed (applying)
  ok                 -> probing v1 failed reload-failed (applying)
  ok                 -> settled v1 failed reload-failed`,
    needing("drain"),
  ));

test("a rollback asks for a drain even if the service no longer says so, and waits only so long", () =>
  replay(
    `${WAITING_TO_GO_BACK}
  wait 420           -> awaiting-drain v2 applying awaiting-drain (waiting)
  ok                 -> awaiting-drain v2 applying awaiting-drain (waiting)
  mark none          -> preparing v2 applying (applying)`,
    needing("drain", {}, false),
  ));

test("a candidate that fails while its rollback waits is left at once", () =>
  replay(
    `${WAITING_TO_GO_BACK}
  wait 1             -> awaiting-drain v2 applying awaiting-drain (waiting)
  fail               -> awaiting-drain v2 applying awaiting-drain (waiting)
  mark none          -> awaiting-drain v2 applying awaiting-drain (waiting)
  wait 2             -> awaiting-drain v2 applying awaiting-drain (waiting)
  fail               -> preparing v2 applying (applying)`,
    needing("drain"),
  ));

test("a late rescue asks for nothing", () =>
  replay(
    `${ON_DRAINED_V2}
  wait 1             -> checking-health v2
  fail               -> checking-health v2 applying probe-failed
  wait 2             -> checking-health v2 applying probe-failed
  fail               -> preparing v2 failed probe-failed`,
    needing("drain"),
  ));

test("a new node on a machine that has just booted has nothing to drain", () =>
  replay(
    `
  record v2          -> validating v1 applying
  ok                 -> probing-before v1 applying
  ok                 -> preparing v1 applying`,
    needing("drain", { freshUntilMs: 1 }),
  ));

test.for([
  ["drain", { drainedBy: "hooks" }, "preparing v1 applying"],
  ["drain", { drainedBy: "nobody" }, "settled v1 holding cannot-drain"],
  ["reboot", { canReboot: false }, "settled v1 holding cannot-reboot"],
])("a change that needs a %s, on an agent with %j", ([disruption, more, outcome]) =>
  replay(
    `${VALIDATED_V2}
  ok                 -> ${outcome}`,
    needing(disruption, more),
  ),
);

test("after its reboot a node goes on to the probe, and a slow start is no failure", () =>
  replay(
    `${REBOOTING}
  reboot boot        -> settled v2 applying (applying)
  restart agent      -> reloading v2 applying (applying)
  ok                 -> probing v2 applying (applying)
  wait 7             -> probing v2 applying (applying)
  fail               -> probing v2 applying (applying)
  wait 1             -> probing v2 applying (applying)
  ok                 -> verifying v2 applying (applying)
  ok                 -> settled v2 ready`,
    needing("reboot"),
  ));

test("a node that boots unwell reverts, and reboots again", () =>
  replay(
    `${REBOOTING}
  reboot             -> reloading v2 applying (applying)
  ok                 -> probing v2 applying (applying)
  wait 8             -> probing v2 applying (applying)
  fail               -> preparing v2 failed probe-failed (applying)
  ok                 -> reloading v1 failed probe-failed (applying)
  ok                 -> rebooting v1 failed probe-failed (applying)
  reboot             -> reloading v1 failed probe-failed (applying)
  ok                 -> probing v1 failed probe-failed (applying)
  ok                 -> settled v1 failed probe-failed`,
    needing("reboot"),
  ));

test("a second reboot is the candidate's failure", () =>
  replay(
    `${REBOOTING}
  reboot             -> reloading v2 applying (applying)
  reboot             -> preparing v2 failed interrupted (applying)`,
    needing("reboot"),
  ));

test("a restart of the agent is not taken for the reboot", () =>
  replay(
    `${REBOOTING}
  restart            -> reloading v2 applying (applying)
  ok                 -> rebooting v2 applying rebooting (applying)`,
    needing("reboot"),
  ));

test("a machine that will not reboot goes back without one", () =>
  replay(
    `${REBOOTING}
  fail               -> preparing v2 failed reboot-failed (applying)
  ok                 -> reloading v1 failed reboot-failed (applying)
  ok                 -> probing v1 failed reboot-failed (applying)`,
    needing("reboot"),
  ));

test("the boot pass leaves a change that reboots to the agent", () =>
  replay(
    `${ON_V1}
  reboot boot        -> settled v1 ready
  record v1 v2 100   -> validating v1 applying
  ok                 -> settled v1 holding cannot-reboot`,
    needing("reboot"),
  ));
