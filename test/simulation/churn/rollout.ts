// One seeded rollout on an autoscaled cluster: the real `start`, driver and gates, with the default strategy.
import { DEFAULT_RECORD } from "../../../engine/fleet/group.js";
import * as engine from "../../../engine/index.js";
import { Random } from "../random.js";
import { VirtualTime } from "../virtual-time.js";
import { Autoscaler, type Churn } from "./autoscaler.js";
import { Machines, MINUTE } from "./machines.js";

export type Harm = "none" | "kills the machine" | "stops nodes joining";

export interface Outcome {
  readonly ending: string;
  readonly reason: string | undefined;
  /** How many stages it entered. */
  readonly stages: number;
  /** Before a stage had passed, more nodes ran the candidate than 1% of the fleet, rounded up. */
  readonly exceeded: { readonly inService: boolean; readonly withLeaving: boolean };
  readonly bootedOnCandidate: number;
}

const FIRST_STAGE = 0.01;
const filesOf = (text: string) => new Map([["app.conf", Buffer.from(text)]]);

export function rollOut(seed: number, { size, rate }: Pick<Churn, "size" | "rate">, harm: Harm): Promise<Outcome> {
  const [time, random] = [new VirtualTime(), new Random(Math.imul(seed + 1, 0x2545f491) ^ size)];
  const machines = new Machines(time, random);
  const candidateStopsJoining = harm === "stops nodes joining";
  // Only an agent on the host gives a node its files before it joins.
  const agents = candidateStopsJoining || seed % 2 === 0 ? "hosts" : "pods";
  const autoscaler = new Autoscaler(machines, time, random, { size, rate, agents, candidateStopsJoining });
  const target = { store: machines.store, ref: DEFAULT_RECORD, clock: time.clock(random.next), actor: "bench" };

  const stages = () => machines.record?.meta.events.filter(({ action }) => action === "advance").length ?? 0;
  const exceeded = { inService: false, withLeaving: false };
  let firstStageCount = 0;
  const killsAfterMs = random.pick([0, MINUTE, 5 * MINUTE]);
  machines.onCandidate = (machine) => {
    const kill = () => machine.isAlive && machine.runsCandidate && autoscaler.lose(machine);
    if (stages() === 1) {
      const running = [...machines.all].filter(({ isAlive, runsCandidate }) => isAlive && runsCandidate);
      exceeded.inService ||= running.filter(({ node }) => !node.leaving).length > firstStageCount;
      exceeded.withLeaving ||= running.length > firstStageCount;
    }
    if (harm !== "kills the machine") return;
    if (killsAfterMs === 0) kill();
    else time.after(killsAfterMs, kill);
  };

  async function story(): Promise<Outcome> {
    await engine.init(target, filesOf("old"), { force: true });
    autoscaler.begin();
    await time.sleep(3 * MINUTE);
    await engine.start(target, filesOf("new"));
    firstStageCount = Math.ceil(machines.all.size * FIRST_STAGE);
    const { ending, status } = await engine.run(target);
    const { bootedOnCandidate } = autoscaler;
    return { ending, reason: status.reason?.message, stages: stages(), exceeded, bootedOnCandidate };
  }
  return time.run(story());
}
