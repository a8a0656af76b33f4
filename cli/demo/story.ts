import { plural } from "../../engine/format.js";
import { EXIT_CODES } from "../../engine/index.js";
import { CONFIGS, ZONES } from "./example.js";
import type { ExampleNodes } from "./nodes.js";
import type { Presenter } from "./presenter.js";
import { STORE_DIR } from "./sandbox.js";

export interface Demo {
  readonly presenter: Presenter;
  readonly nodes: ExampleNodes;
}

const FLEET = "--fleet nodes.csv";

async function onDisk({ nodes }: Demo, config: keyof typeof CONFIGS): Promise<string> {
  const having = (await nodes.configs()).filter((text) => text === CONFIGS[config]);
  return `${having.length} of ${nodes.names.length} nodes have ${config}/ on disk`;
}

export async function setUp({ presenter, nodes }: Demo, root: string): Promise<void> {
  presenter.heading(`${nodes.names.length} nodes in ${ZONES.length} zones share one kubelet config`);
  presenter.say(
    `Each node runs the real agent. A directory stands in for the cluster and a script for the kubelet, all under ${root}, which is removed at the end.`,
  );
  presenter.prompt(`export ROLLOUT_DIR=${STORE_DIR}`);
  await presenter.rollout("init current/ --strategy strategy.yaml");
}

export async function goodRollout(demo: Demo): Promise<void> {
  const { presenter } = demo;
  presenter.heading("A good change: more pods per node, and more memory reserved");
  await presenter.rollout(`start good/ ${FLEET}`);
  await presenter.rollout(`plan ${FLEET}`);
  await presenter.rollout(`run ${FLEET}`);
  presenter.say(`${await onDisk(demo, "good")}.`);
}

export async function badRollout(demo: Demo): Promise<void> {
  const { presenter, nodes } = demo;
  presenter.heading("A bad change: valid YAML, but no kubelet can start with it");
  await presenter.rollout(`start bad/ ${FLEET}`);
  await presenter.rollout("diff");
  await presenter.rollout(`run ${FLEET}`, EXIT_CODES.failed);
  await nodes.settled(presenter.signal);
  await presenter.rollout(`status ${FLEET}`);
  presenter.say(`It reached ${plural((await nodes.crashed()).size, "node")}. Now ${await onDisk(demo, "good")}.`);
}
