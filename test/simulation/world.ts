import { NO_FILES, revisionOf, type Files } from "../../engine/record/files.js";
import { Cluster } from "./cluster.js";
import { natureOf } from "./configs.js";
import { Random } from "./random.js";
import { shapeOf, type Shape } from "./shape.js";
import { VirtualTime } from "./virtual-time.js";

/** Everything that one seed makes: a clock, a stream of choices, and one or more clusters. */
export class World {
  readonly epochMs = Date.parse("2030-01-01T00:00:00Z");
  readonly time = new VirtualTime();
  readonly random: Random;
  readonly shape: Shape;
  readonly clusters: Cluster[] = [];
  /** Every config that anyone has made, by revision. A record may hold one only by reference. */
  readonly sides = new Map<string, Files>([[revisionOf(NO_FILES), NO_FILES]]);
  readonly counts: Record<string, number> = {};
  faulty = false;
  fail: (error: unknown) => void;
  /** Rejects at the first broken promise. */
  readonly failure = new Promise((_, reject) => (this.fail = reject));

  constructor(
    seed: number,
    private readonly trace?: (line: string) => void,
    shape?: Shape,
  ) {
    this.random = new Random(Math.imul(seed, 0x2545f491));
    this.shape = shape ?? shapeOf(seed, this.random);
    this.log(() => JSON.stringify({ ...this.shape, size: undefined }));
  }

  /** Lets time pass until the story ends or a promise is broken. */
  tell<T>(story: Promise<T>): Promise<T> {
    const onWarning = ({ message }: Error) => this.require(false, "warning", () => message);
    process.on("warning", onWarning);
    return this.time
      .run(Promise.race([this.failure as Promise<never>, story]))
      .finally(() => process.off("warning", onWarning));
  }

  addCluster(name = ""): Cluster {
    const cluster = new Cluster(this, name);
    this.clusters.push(cluster);
    return cluster;
  }

  get fleet() {
    return this.clusters.flatMap(({ fleet }) => fleet);
  }

  publish(files: Files): Files {
    this.sides.set(revisionOf(files), files);
    return files;
  }

  natureOf(revision: string | undefined): string {
    return natureOf(this.sides.get(revision) ?? NO_FILES);
  }

  /** A length of time, which is shorter in a short story. */
  someMs(least: number, most: number): number {
    return this.random.between(least, most) * this.shape.size.pace;
  }

  /** `check` is the word that a failure begins with. */
  require(holds: unknown, check: string, detail: () => string): void {
    if (!holds) this.fail(new Error(`${check}: ${detail()}`));
  }

  /** Waits for something that must happen. */
  async requireWithin(withinMs: number, holds: () => unknown, detail: () => string | Promise<string>): Promise<void> {
    const endMs = this.time.nowMs + withinMs;
    while (!(await holds())) {
      if (this.time.nowMs >= endMs) throw new Error(`convergence: ${await detail()}`);
      await this.time.sleep(1000);
    }
  }

  count(what: string): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  log(describe: () => string | false): void {
    const line = this.trace && describe();
    if (line) this.trace(`${(this.time.nowMs / 1000).toFixed(3).padStart(9)}  ${line}`);
  }
}
