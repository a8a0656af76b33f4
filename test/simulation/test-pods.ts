// Test pods on a cluster where no other pod starts. None starts on a node that has loaded a "podless" config.
import type { TestPodSource } from "../../engine/store/store.js";
import type { Cluster } from "./cluster.js";
import { natureOf } from "./configs.js";

export class TestPods implements TestPodSource {
  private readonly problems = new Map<string, string>();

  constructor(private readonly cluster: Cluster) {}

  imagesOn = async () => ({ agent: "hashroll", held: [] });

  start = async (ref, { name, node }) => {
    const { world, services } = this.cluster;
    const service = services.find((each) => each.name === node && each.record.ref.name === ref.name);
    const problem = service && natureOf(service.loaded) === "podless" ? "no sandbox" : "";
    this.problems.set(name, problem);
    world.log(() => `A test pod ${problem ? "fails" : "starts"} on ${node}`);
    world.count("testPods");
    return undefined;
  };

  look = async ({ name }) => {
    const problem = this.problems.get(name);
    return problem === undefined
      ? undefined
      : { sightings: [{ check: "starting", problem, stands: "final" as const }] };
  };

  remove = async (_, name?: string) => void (name ? this.problems.delete(name) : this.problems.clear());
}
