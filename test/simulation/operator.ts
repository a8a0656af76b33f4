// What a person does to one record, at any moment.
import type { Files } from "../../engine/record/files.js";
import * as commands from "./commands.js";
import { natureOf, NATURES, newConfig } from "./configs.js";
import { overwrite, patch, remove, syncFromGit } from "./edits.js";
import { readStored, short, type Stored } from "./stored.js";
import { type, type Command, type Mishaps } from "./terminal.js";
import type { TrackedRecord } from "./tracked-record.js";
import type { World } from "./world.js";

/** What a record means for the nodes. */
function gistOf(stored: Stored | undefined): string {
  if (!stored) return "no record";
  const { old, new: candidate, retreat, frozen } = stored.meta;
  const sides = [old, candidate].map((side) => side && short(side.revision)).join(" to ");
  return `${sides} at ${retreat?.goal ?? stored.cutoff}, ${stored.phase}${frozen ? ", frozen" : ""}`;
}

/** A person's patience. Whatever takes longer is left to the drivers. */
export function impatience(world: World): Mishaps {
  const isKilled = world.random.chance(0.15);
  return isKilled ? { killAfterMs: world.someMs(500, 30_000) } : { interruptAfterMs: world.someMs(1000, 120_000) };
}

export class Operator {
  private readonly world: World;

  constructor(
    private readonly record: TrackedRecord,
    /** The files that the person would type again in a recovery. */
    private lastGood: Files,
  ) {
    this.world = record.cluster.world;
  }

  /** Does one thing: moves a rollout on, takes a way out, or with the chance `rashness` goes round hashroll. */
  async act(rashness: number): Promise<unknown> {
    const { random, shape } = this.world;
    const { current } = this.record;
    const isIdle = current?.phase !== "progressing";
    if (random.chance(rashness)) return this.edit();
    if (current?.meta.frozen && random.chance(0.4)) return this.type(commands.unfreeze);
    if (current?.phase === "paused" && random.chance(0.2)) return this.type(commands.resume);
    if (shape.story === "git" && random.chance(isIdle ? 0.5 : 0.25)) return this.commit();
    if (shape.story === "groups" && random.chance(0.4)) return this.type(commands.assign(this.anyNode()));
    if (isIdle && !current?.meta.retreat && random.chance(0.6)) return this.type(this.start());
    if (!isIdle && random.chance(0.4)) return this.hurry();
    if (!isIdle && random.chance(0.15)) return this.drive();
    return this.takeWayOut(random.pick(random.chance(0.3) ? this.incidentVerbs() : this.waysOut()));
  }

  /** Uninstalls, at times in the middle of a revert. */
  async leave(): Promise<void> {
    const { random } = this.world;
    if (random.chance(0.5)) await this.type(commands.revert, { killAfterMs: random.between(100, 1500) });
    await this.type(commands.uninstall);
  }

  private type(command: Command, mishaps = impatience(this.world)) {
    return type([this.record], command, mishaps);
  }

  private anyNode(): string {
    return this.world.random.pick(this.record.cluster.machines).name;
  }

  /** Doing a way out twice is the same as doing it once, unless a driver has moved the record meanwhile. */
  private async takeWayOut(command: Command): Promise<void> {
    const { world, record } = this;
    const versions = record.versions.length;
    const first = await this.type(command);
    const isDryRun = command.verb.endsWith("--dry-run");
    world.require(!isDryRun || first.line.recordWrites === 0, "dry-run", () => "it wrote the record");
    if (first.ending !== "done") return;
    world.count("waysOut");
    if (command.verb.startsWith("revert") && first.line.recordWrites > 0) world.count("reverts");
    if (world.random.chance(0.5)) return;

    const once = record.current;
    const second = await this.type(command);
    const isAlone = record.versions.length === versions + first.line.recordWrites + second.line.recordWrites;
    // Reports that came in between can show that the old side is not the nodes' own, and then it is marked as lost.
    const { old } = record.current?.meta ?? {};
    const hasLearnt = old?.lost && old.revision !== once?.meta.old.revision;
    const [before, after] = [gistOf(once), gistOf(record.current)];
    const detail = () => `${command.verb} left ${before}, and a second time ${after}`;
    world.require(before === after || hasLearnt || !isAlone, "twice", detail);
  }

  private startOptions() {
    const { random, shape } = this.world;
    // The search for a salt is left out: it would take most of the time.
    const [salt, now, byReference] = [random.between(0, 1e9), random.chance(0.5), random.chance(0.2)];
    return { strategy: shape.strategy, salt, auto: true, replace: true, now, byReference };
  }

  private newConfig(): Files {
    const files = newConfig(this.world, this.world.random.pick(NATURES));
    if (natureOf(files) === "good") this.lastGood = files;
    return files;
  }

  private start(): Command {
    return commands.start(this.newConfig(), this.startOptions());
  }

  /** A new commit, or one that goes back to files that the record has held. */
  private commit(): void {
    const { random, sides } = this.world;
    const { old, new: candidate } = readStored(random.pick(this.record.versions.slice(-6)))?.meta ?? {};
    const earlier = sides.get(random.pick([old, old, candidate])?.revision);
    syncFromGit(this.record, earlier?.size && random.chance(0.4) ? earlier : this.newConfig());
  }

  /** Drives beside the controller, or takes a step by hand after a look at the plan. */
  private async drive(): Promise<void> {
    const { world, record } = this;
    if (world.random.chance(0.6))
      return void (await this.type(world.random.pick([commands.run, commands.advanceAndWait])));
    const [before, versions] = [record.current, record.versions.length];
    const { ending, result, line, beganMs } = await this.type(
      commands.planAndAdvance(world.random.pick(["50", "100"])),
    );
    if (ending !== "done" || record.versions.length !== versions + line.recordWrites) return;
    for (const { name } of record.steadySince(world.epochMs + beganMs)) {
      const hasMoved = record.current.selects(name) !== before.selects(name);
      world.require(hasMoved === result.plan.changing.includes(name), "bounded", () => `plan was wrong about ${name}`);
    }
    world.count("plans");
  }

  /** Goes to 100% without waiting for the gates, and after a moment promotes or thinks better of it. */
  private async hurry(): Promise<void> {
    const { world } = this;
    const { random, time } = world;
    if ((await this.type(commands.hurry)).ending !== "done") return;
    await time.sleep(world.someMs(1000, 15_000));
    if (random.chance(0.35)) return this.interruptRollback();
    const { ending } = await this.type(random.pick([commands.promote, commands.promoteByForce]));
    if (ending !== "done" || random.chance(0.5)) return;
    await time.sleep(world.someMs(100, 40_000));
    await this.takeWayOut(random.pick([commands.revert, commands.revertNow]));
  }

  /** Begins a paced rollback, presses Ctrl-C, and types something else. */
  private async interruptRollback(): Promise<void> {
    const { random } = this.world;
    const { pause, resume, retry, rollbackDryRun } = commands;
    await this.type(commands.rollbackPaced, { interruptAfterMs: random.between(100, 600) });
    await this.takeWayOut(random.pick([pause, resume, resume, retry, rollbackDryRun]));
  }

  private waysOut(): Command[] {
    const { pause, resume, retry, rollbackDryRun, rollbackNow } = commands;
    const options = this.startOptions();
    const reapply = commands.start(this.lastGood, { ...options, reapply: true });
    const rollback = commands.rollbackTo(this.world.random.pick([0, 0, 20]));
    const replace = commands.start(newConfig(this.world, this.world.random.pick(NATURES)), options);
    return [pause, resume, retry, rollback, rollbackDryRun, rollbackNow, commands.undo(options), replace, reapply];
  }

  private incidentVerbs(): Command[] {
    const { revert, revertNow, freeze } = commands;
    const node = this.anyNode();
    const revision = this.world.random.pick(this.record.current?.meta.old.ancestors ?? []);
    const revertFurther = revision ? commands.revertTo(revision) : revert;
    return [revert, revertNow, revertFurther, freeze, commands.skip(node), commands.retryNode(node)];
  }

  private async edit(): Promise<void> {
    const { record, world } = this;
    const { random } = world;
    const edits = {
      patchPercent: () => patch(record, { percent: random.pick(["0", "0", "30", "100", "lots"]) }),
      editOld: () => patch(record, { "old.b": `edited ${random.next()}` }),
      editNew: () => patch(record, { "new.b": `edited ${random.next()}` }),
      breakMeta: () => patch(record, { "rollout.json": "{" }),
      restore: () => overwrite(record, random.pick(record.versions)),
      remove: () => remove(record),
      recreate: () => {
        remove(record);
        return this.type(commands.init(newConfig(world, "good"), { ...initOptions(record), force: true }));
      },
    };
    // The other stories are about what hashroll's own verbs do to one another.
    const [name, edit] =
      world.shape.story === "one record" ? random.pick(Object.entries(edits)) : ["patchPercent", edits.patchPercent];
    world.log(() => `The person edits: ${name}`);
    await edit();
  }
}

export function initOptions({ cluster }: TrackedRecord) {
  const { strategy, story } = cluster.world.shape;
  return { strategy, group: story === "groups" || undefined };
}
