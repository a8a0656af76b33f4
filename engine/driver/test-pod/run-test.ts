// One test pod, from the choice of its image to its result and its removal.
import { refused } from "../../base/errors.js";
import { formatDuration } from "../../base/duration.js";
import { registryOf, STARTING, type Sighting, type TestPod } from "../../fleet/test-pod.js";
import { regressions, type TestResult } from "../../gates/test-pod/tests.js";
import type { Patience } from "../../gates/workload/evidence.js";
import type { TestPodSource } from "../../store/store.js";
import type { Target } from "../../store/target.js";
import type { NodeChange } from "./changes.js";

export interface TestOrder extends Pick<NodeChange, "concerns"> {
  readonly node: string;
  readonly givenImage: string | undefined;
  readonly sandboxImage: string | undefined;
  /** The result that this test is to be compared with. */
  readonly before: TestResult | undefined;
  /** After a drain the node may have rebooted, and its network plugin may take a while to come back. */
  readonly wasDrained: boolean;
  readonly patience: Patience;
}

const LOOK_EVERY_MS = 1000;
const MAX_REGISTRIES = 5;
const isNamed = (image: string, name: string) => new RegExp(`(^|/)${name}([:@]|$)`).test(image);

type Plan = Omit<TestPod, "name">;

/** By digest, so that no tag on the node is moved to another image. */
function oneOfEachRegistry(held: readonly string[], concerns: TestOrder["concerns"]): string[] {
  const images = held.filter((image) => image.includes("@sha256:") && concerns?.(registryOf(image)));
  // A Node lists its largest images first. The smallest is the likeliest to need no credentials.
  return [...new Map(images.map((image) => [registryOf(image), image])).values()].slice(0, MAX_REGISTRIES);
}

async function planPod(source: TestPodSource, order: TestOrder, signal: AbortSignal): Promise<Plan> {
  const { node, givenImage, sandboxImage, before } = order;
  const { agent, held } = await source.imagesOn(node, signal);
  const image = givenImage ?? agent ?? sandboxImage ?? held.find((each) => isNamed(each, "pause"));
  if (image === undefined) {
    const why = `No image is known that ${node} has and a test pod could run.`;
    throw refused("no-test-pod", why, { next: "Give the driver --test-image, such as a pause image" });
  }
  const isOurs = image === agent || isNamed(image, "hashroll");
  const program = isOurs ? "self-test" : givenImage === undefined ? "sandbox" : "given";
  return { node, image, program, pulls: before?.pulls ?? oneOfEachRegistry(held, order.concerns) };
}

/** Looks until every check stands. Undefined if someone removed the pod. */
async function watchPod(
  { store, clock }: Target,
  source: TestPodSource,
  pod: TestPod,
  patience: Patience,
  signal: AbortSignal,
) {
  const beganMs = clock.elapsedMs();
  const firstSeenMs = new Map<string, number>();
  while (!signal.aborted) {
    await clock.sleep(Math.min(LOOK_EVERY_MS, patience.listEveryMs), signal);
    const view = await source.look(pod, signal);
    if (!view) return undefined;
    if ("noRoom" in view) return { atMs: store.now(), problems: {}, notRun: view.noRoom };
    const nowMs = clock.elapsedMs();
    const isOverdue = nowMs - beganMs >= patience.startMs;
    const isSettled = ({ check, problem, stands }: Sighting) => {
      const key = [check, problem === "", stands].join();
      if (!firstSeenMs.has(key)) firstSeenMs.set(key, nowMs);
      return (
        stands === "final" ||
        (stands === "if-it-lasts" && nowMs - (firstSeenMs.get(key) ?? nowMs) >= patience.watchMs / 2)
      );
    };
    const settled = view.sightings.filter(isSettled);
    const cannotStart = settled.some(({ check, problem }) => check === STARTING && problem !== "");
    if (!cannotStart && !isOverdue && settled.length < view.sightings.length) continue;
    const late = (problem: string) => `no result within ${formatDuration(patience.startMs)}: ${problem}`;
    const entries = (cannotStart ? settled : view.sightings).map(
      ({ check, problem, stands }) => [check, stands === "open" ? late(problem) : problem] as const,
    );
    return { atMs: store.now(), problems: Object.fromEntries(entries), pulls: [...pod.pulls] };
  }
  return undefined;
}

/** Undefined once the signal aborts. Throws "no-test-pod" if this driver cannot make the test at all. */
export async function runTest(
  target: Target,
  source: TestPodSource,
  order: TestOrder,
  signal: AbortSignal,
): Promise<TestResult | undefined> {
  const { store, ref, clock } = target;
  const plan = await planPod(source, order, signal);
  const triesEndMs = clock.elapsedMs() + (order.wasDrained ? order.patience.graceMs : 0);
  while (!signal.aborted) {
    const pod = { ...plan, name: `hashroll-test-${Math.floor(clock.random() * 2 ** 48).toString(36)}` };
    try {
      const notRun = await source.start(ref, pod, signal);
      if (notRun !== undefined) return { atMs: store.now(), problems: {}, notRun };
      const after = await watchPod(target, source, pod, order.patience, signal);
      const mayPassLater = regressions({ before: order.before, after }).length > 0 && clock.elapsedMs() < triesEndMs;
      if (after && !mayPassLater) return after;
    } finally {
      // One that stays is removed by the record's next driver.
      await source.remove(ref, pod.name).catch(() => undefined);
    }
  }
  return undefined;
}
