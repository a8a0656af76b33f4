// A person who takes configs through three waves of clusters, and what must hold between those clusters.
import * as engine from "../../engine/index.js";
import * as commands from "./commands.js";
import { newConfig } from "./configs.js";
import { heardUntilMs } from "./done.js";
import type { Line } from "./link.js";
import { impatience } from "./operator.js";
import type { Stored } from "./stored.js";
import { type, type Command, type Mishaps } from "./terminal.js";
import type { TrackedRecord } from "./tracked-record.js";
import type { World } from "./world.js";

/** Refusals that follow from what a record says, and so can be foreseen. */
const FORESEEABLE = ["in-progress", "nothing-to-revert", "never-promoted", "reverted", "clusters-differ"];

export function inWaves(verb: string, operation): Command {
  const clustersOf = (targets) =>
    targets.map((target, index) => ({ context: `wave-${index}`, wave: index + 1, target }));
  return { verb: `${verb} --contexts`, run: (_, signal, targets) => operation(clustersOf(targets), signal) };
}

export class WavesOperator {
  /** One for each wave. */
  private readonly records: TrackedRecord[];
  /** The attempts that were started to wait for their wave. */
  private readonly waiting = new Set<string>();
  /** When each revision was reverted, and in which wave. */
  private readonly reverts: { revision: string; wave: number; atMs: number }[] = [];
  private running: Promise<unknown> | undefined;

  constructor(private readonly world: World) {
    this.records = world.clusters.map(({ records }) => records[0]);
    for (const [wave, record] of this.records.entries())
      record.onWrite.push((...write) => this.onWrite(wave, ...write));
  }

  get isIdle(): boolean {
    return this.running === undefined;
  }

  private onWrite(wave: number, before: Stored | undefined, after: Stored, writer: Line): void {
    const { world } = this;
    const { revision } = before?.meta.old ?? {};
    if (before && !before.marksBad(revision) && after.marksBad(revision))
      this.reverts.push({ revision, wave, atMs: world.time.nowMs });
    if (after.attempt !== before?.attempt && after.attempt && /^(start|apply) --contexts/.test(writer.verb ?? ""))
      this.waiting.add(`${wave} ${after.attempt}`);

    if (!this.waiting.has(`${wave} ${after.attempt}`) || after.cutoff <= before.cutoff) return;
    const hasPromoted = ({ promoted }: TrackedRecord) => promoted.has(after.meta.new.revision);
    world.require(this.records.slice(0, wave).every(hasPromoted), "waves", () => `wave ${wave} went out of turn`);
  }

  /** Drives the waves in the background, since the person goes on typing in another terminal. */
  private async drive(command: Command, mishaps: Mishaps) {
    const { world } = this;
    const typed = await type(this.records, command, mishaps);
    this.running = undefined;
    if (typed.result?.ending !== "promoted") return typed;
    world.count("wavesPromoted");
    const heardMs = heardUntilMs(world.time.nowMs, typed.line);
    const isMissed = ({ revision, wave, atMs }) =>
      revision === typed.result.revision && atMs < heardMs && this.records[wave].current.marksBad(revision);
    world.require(!this.reverts.some(isMissed), "waves", () => "they succeeded with a config that had been reverted");
    return typed;
  }

  private apply(files, mishaps: Mishaps) {
    const { random, shape } = this.world;
    const options = { strategy: shape.strategy, salt: random.between(0, 1e9), auto: random.chance(0.5), replace: true };
    const apply = (clusters, signal) => engine.applyWaves(clusters, files, { ...options, signal });
    return this.drive(inWaves("apply", apply), mishaps);
  }

  async act(): Promise<unknown> {
    const { world, records } = this;
    const { random } = world;
    const { pause, resume, freeze, unfreeze, revert, revertNow, rollback } = commands;
    if (this.isIdle && random.chance(0.7)) {
      const mishaps = random.chance(0.2) ? impatience(world) : { interruptAfterMs: 40_000 };
      const goesOn = records.some(({ current }) => current.meta.new && !current.meta.closed) && random.chance(0.7);
      const run = inWaves("run", (clusters, signal) => engine.runWaves(clusters, { signal }));
      const files = () => newConfig(world, random.pick(["good", "good", "good", "late", "some"]));
      this.running = (goesOn ? this.drive(run, mishaps) : this.apply(files(), mishaps)).catch(world.fail);
      return;
    }
    const hasOnlyFirstPromoted = records[0].current.meta.old.revision === records.at(-1).current.meta.new?.revision;
    if (hasOnlyFirstPromoted && random.chance(0.4))
      return type([records[0]], random.pick([revert, revertNow]), impatience(world));
    if (random.chance(0.25)) return this.revertEverywhere();
    const sequence = random.pick([
      [pause, resume],
      [pause, resume],
      [freeze, unfreeze],
      [resume],
      [pause],
      [rollback],
      [revert],
    ]);
    const record = random.pick(records);
    for (const command of sequence) await type([record], command, impatience(world));
  }

  /** If one cluster would refuse, none is written. */
  private async revertEverywhere(): Promise<void> {
    const { world, records } = this;
    const countVersions = () => records.reduce((sum, { versions }) => sum + versions.length, 0);
    const versions = countVersions();
    const revert = inWaves("revert", (clusters, signal) => engine.revertClusters(clusters, { signal }));
    const { result, error, line } = await type(records, revert, impatience(world));
    const refusal = [error, ...(result ?? []).map((each) => each.error)].find((each) =>
      FORESEEABLE.includes(each?.code),
    );
    const isAlone = countVersions() === versions + line.recordWrites;
    if (line.recordWrites > 0) world.count("wavesReverted");
    world.require(
      !refusal || !isAlone || line.recordWrites === 0,
      "waves",
      () => `revert wrote, though: ${refusal.message}`,
    );
  }

  /** Waits for whatever the person left running. */
  async finish(): Promise<void> {
    await this.running;
  }

  async applyInCalm(files): Promise<void> {
    const { result, error } = await this.apply(files, {});
    const why = () => `a good config did not pass the waves: ${(error ?? result.shortfall).message}`;
    this.world.require(result?.ending === "promoted", "convergence", why);
  }
}
