import { plural } from "../../engine/base/text.js";
import { EXIT_CODES } from "../../engine/base/errors.js";
import { CONFIGS, ZONES } from "./example.js";
import type { ExampleNodes } from "./nodes.js";
import type { Presenter } from "./presenter.js";
import { STORE_DIR } from "./sandbox.js";

export interface Cast {
  readonly show: Presenter;
  readonly nodes: ExampleNodes;
}

const FLEET = "--fleet nodes.csv";

async function onDisk({ nodes }: Cast, config: keyof typeof CONFIGS): Promise<string> {
  const having = (await nodes.configs()).filter((text) => text === CONFIGS[config]);
  return `${having.length} of ${nodes.names.length} nodes have ${config}/ on disk`;
}

export async function setUp({ show, nodes }: Cast, root: string): Promise<void> {
  show.heading(`${nodes.names.length} nodes in ${ZONES.length} zones share one kubelet config`);
  show.say(
    `Each node runs the real agent. A directory stands in for the cluster and a script for the kubelet, all under ${root}, which is removed at the end.`,
  );
  show.prompt(`export ROLLOUT_DIR=${STORE_DIR}`);
  await show.rollout("init current/ --strategy strategy.yaml");
}

export async function goodRollout(cast: Cast): Promise<void> {
  const { show } = cast;
  show.heading("A good change: more pods per node, and more memory reserved");
  await show.rollout(`start good/ ${FLEET}`);
  await show.rollout(`plan ${FLEET}`);
  await show.rollout(`run ${FLEET}`);
  show.say(`${await onDisk(cast, "good")}.`);
}

export async function badRollout(cast: Cast): Promise<void> {
  const { show, nodes } = cast;
  show.heading("A bad change: valid YAML, but no kubelet can start with it");
  await show.rollout(`start bad/ ${FLEET}`);
  await show.rollout("diff");
  await show.rollout(`run ${FLEET}`, EXIT_CODES.failed);
  await nodes.settled(show.signal);
  await show.rollout(`status ${FLEET}`);
  show.say(`It reached ${plural((await nodes.crashed()).size, "node")}. Now ${await onDisk(cast, "good")}.`);
}
