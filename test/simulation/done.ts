// Done means done: a verb that waits succeeds only when the nodes have what it says, and none is left cordoned.
import { isSkipped, LAG_MS } from "./checks.js";
import type { Line } from "./link.js";
import { readStored } from "./stored.js";
import type { Typed } from "./terminal.js";
import type { TrackedRecord } from "./tracked-record.js";

const WAITS = /^(run|apply|revert|rollback|advance --wait|assign|uninstall)/;
/** How far behind the store a command may be, if nothing on its line has been slow of late. */
const PROMPT_MS = 3000;

/** The latest time of which a command must have heard by now. */
export function heardUntilMs(nowMs: number, { troubledAtMs }: Line): number {
  const slowMs = LAG_MS + PROMPT_MS;
  return nowMs - (nowMs - troubledAtMs < slowMs ? slowMs : PROMPT_MS);
}

/** With `concerned`, only those Nodes count, and any that the command itself cordoned. */
function requireNoneCordoned(record: TrackedRecord, { line }: Typed, concerned?: readonly string[]): void {
  const { world, drains, fleet } = record.cluster;
  // The controller has gone on to its next slice, or Git has started another candidate.
  if (!drains || (record.current?.phase === "progressing" && record.current.meta.auto)) return;
  const isLeft = ({ name }) => {
    const cordon = drains.cordons.get(name);
    if (cordon?.record !== record.key) return false;
    return (
      cordon.by === line ||
      ((concerned?.includes(name) ?? true) && cordon.sinceMs < heardUntilMs(world.time.nowMs, line))
    );
  };
  const left = fleet.filter(isLeft).map(({ name }) => name);
  world.require(left.length === 0, "done", () => `${line.verb} succeeded, and left ${left} cordoned`);
}

/** Every node that counts has loaded this revision, and is on it unless it has left it just now. */
function requireOn(record: TrackedRecord, revision: string, { line, beganMs }: Typed): void {
  const { world } = record.cluster;
  const attempt = record.versions.map(readStored).findLast((stored) => stored?.meta.new);
  // An agent that was told to hold until a candidate selects it has never changed its node.
  const hasYetToJoin = (name) =>
    record.reports.get(name)?.findLast(({ state }) => state !== "left")?.reason === "joining";
  // Its last report says that it is there, and it has lost its target or its power since. A driver knows no better.
  const isUnheard = ({ name, retargetedMs, machine }) => {
    const last = record.reports.get(name)?.at(-1);
    return last?.revision === revision && (last.heardMs < world.epochMs + retargetedMs || !machine.on);
  };
  const counts = ({ name, loadedMs }) =>
    !(attempt && isSkipped(name, attempt)) && !hasYetToJoin(name) && loadedMs < heardUntilMs(world.time.nowMs, line);
  const others = record
    .steadySince(world.epochMs + beganMs)
    .filter((each) => counts(each) && !isUnheard(each) && !each.provenance.isOrBootsOn(revision));
  const names = () => others.map(({ title }) => title);
  world.require(others.length === 0, "done", () => `${line.verb} succeeded, and ${names()} is on other files`);
}

export function requireDone(records: readonly TrackedRecord[], typed: Typed): void {
  const { line, result } = typed;
  const { verb } = line;
  // `run` and `apply` resolve with how they ended, and only these endings are exit 0.
  const hasFallenShort = result?.ending !== undefined && result.ending !== "promoted" && result.ending !== "done";
  if (!WAITS.test(verb) || verb.includes("--dry-run") || verb.includes("--contexts") || hasFallenShort) return;
  const [record] = records;
  const { cluster } = record;
  for (const each of verb.startsWith("uninstall") ? cluster.records : [record]) requireNoneCordoned(each, typed);

  if (/^revert(?! --now)/.test(verb)) requireOn(record, result.old.revision, typed);
  if (verb === "uninstall" && result.records[0]?.revision) requireOn(record, result.records[0].revision, typed);
  if (verb.startsWith("assign")) {
    // Another record may be draining nodes of its own.
    for (const each of cluster.records) requireNoneCordoned(each, typed, result.moved);
    const elsewhere = cluster.services.filter((each) => result.moved.includes(each.name) && each.record !== record);
    cluster.world.require(elsewhere.length === 0, "done", () => "assign succeeded, and a Node points elsewhere");
  }
}
