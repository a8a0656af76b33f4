// Keeps one test pod on each node that is being tested, and none anywhere else.
import type { Pod } from "../../fleet/pod.js";
import type { JudgedNode } from "../../gates/workload/evidence.js";
import type { Test } from "../../gates/workload/test-pods.js";
import { nameDigest } from "../../record/configmap.js";
import { formatRef } from "../../record/record.js";
import { TEST_NAMESPACE, type PodSource } from "../../store/store.js";
import type { Target } from "../../store/target.js";

const withoutNamespace = ({ name }: Pod) => name.slice(TEST_NAMESPACE.length + 1);

export class TestPodRunner {
  /** By name: each pod as it was last listed, and since when it has been in that state. */
  private seen = new Map<string, { pod: Pod; sinceMs: number }>();
  private listedMs = 0;

  constructor(
    private readonly target: Target,
    private readonly source: PodSource,
    private readonly image: string,
    private readonly attempt: string,
  ) {}

  /** Any driver of this attempt gives the same name, so one that takes over finds the pods of the last. */
  private nameFor({ name, side }: JudgedNode): string {
    return `hashroll-test-${nameDigest([formatRef(this.target.ref), this.attempt, this.image, name, side].join(" "))}`;
  }

  testsOn(nodes: readonly JudgedNode[]): Test[] {
    const { listedMs } = this;
    return nodes.map((node) => {
      const { pod, sinceMs = listedMs } = this.seen.get(this.nameFor(node)) ?? {};
      return { node, pod, listedMs, steadyMs: listedMs - sinceMs };
    });
  }

  /** Throws if this driver may not see test pods, as when their namespace was never installed. */
  async list(signal?: AbortSignal): Promise<void> {
    const listedMs = this.target.store.now();
    const pods = await this.source.listTests(this.target.ref, signal);
    const entryOf = (pod: Pod) => {
      const last = this.seen.get(withoutNamespace(pod));
      const isUnchanged = last?.pod.id === pod.id && last.pod.state === pod.state;
      return [withoutNamespace(pod), { pod, sinceMs: isUnchanged ? last.sinceMs : listedMs }] as const;
    };
    this.seen = new Map(pods.map(entryOf));
    this.listedMs = listedMs;
  }

  async keepOn(nodes: readonly JudgedNode[], signal?: AbortSignal): Promise<void> {
    await this.list(signal);
    const wanted = new Map(nodes.map((node) => [this.nameFor(node), node.name]));
    for (const [name, { pod }] of this.seen)
      if (!wanted.has(name) && pod.state !== "terminating") await this.source.removeTest(name);
    for (const [name, node] of wanted)
      if (!this.seen.has(name))
        await this.source.createTest(this.target.ref, { name, node, image: this.image }, signal);
  }
}
