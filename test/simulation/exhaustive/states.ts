// Each state that a rollout can be in, as the steps that lead there from a record with two nodes on its first config.
import * as engine from "../../../engine/index.js";
import * as commands from "../commands.js";
import { configOf, STOCK } from "../configs.js";
import { patch } from "../edits.js";
import { inWaves } from "../waves.js";
import { STRATEGY, type Session } from "./session.js";

/** A config's number says what it takes. That of a drain leaves 1 when it is divided by 3. */
export function config({ world }: Session, nature: string, serial: number, names = ["a"]) {
  const number = serial * 3 + Number(world.shape.hasDrains && serial > 0);
  return world.publish(configOf(`${nature} ${number}`, names, world.shape));
}

export const START_OPTIONS = { salt: 1, auto: true };

type Step = (session: Session) => Promise<unknown>;

const typing =
  (command, killsIf?: (session: Session) => unknown): Step =>
  (session) =>
    session.type(command, killsIf && (() => Boolean(killsIf(session))));
const starting =
  (nature: string, strategy?): Step =>
  (session) =>
    session.type(commands.start(config(session, nature, 2), { ...START_OPTIONS, strategy }));

const isBaking = ({ record }) => record.current.meta.progress?.baking;
const isCordoned = ({ cluster }) => cluster.fleet.some(({ node }) => node.cordoned);
const hasRisen = ({ record }) => record.current.cutoff > 0;
const atOnce = () => true;

async function init(session: Session): Promise<void> {
  await session.type(commands.init(config(session, "good", 0), { strategy: STRATEGY }));
  for (let count = 0; count < 2; count++) session.cluster.addMachine();
  // The checks trust a driver to know a node only after it has been there for a while.
  await session.world.time.sleep(11_000);
}

/** The config that a revert will take for bad holds a copy of a file that the nodes had before. */
async function promoteSecond(session: Session): Promise<void> {
  await session.type(commands.start(config(session, "good", 1, ["a", STOCK[0]]), START_OPTIONS));
  if (session.cluster.drains) return void (await session.type(commands.run));
  await session.type(commands.hurry);
  await session.type(commands.promote);
}

async function startBehindAnotherCluster(session: Session): Promise<void> {
  const [first] = session.world.addCluster("staging").records;
  const start = (clusters) => engine.startWaves(clusters, config(session, "good", 2), START_OPTIONS);
  await session.type(inWaves("start", start), undefined, [first, session.record]);
}

const pausingGate = { name: "doubt", judge: () => ({ outcome: "pause" as const, reason: "It cannot tell." }) };
const runIntoGate = { verb: "run", run: (target) => engine.run(target, { gates: [pausingGate] }) };
const WITH_APPROVAL = { stages: ["1node", { to: 100, approve: true }] };

const promoted = [init, promoteSecond];
const started = [...promoted, starting("good")];
const onOneNode = [...started, typing(commands.advanceAndWait)];
const onBothNodes = [...onOneNode, typing(commands.advanceAndWait)];

/** `is` must hold once the steps have been taken, so that a state cannot quietly become another. */
export const STATES: Record<string, { steps: Step[]; is: (session) => unknown; hasDrains?: boolean }> = {
  new: { steps: [init], is: ({ record }) => record.current.phase === "stable" },
  promoted: { steps: promoted, is: ({ record }) => record.current.meta.old.ancestors.length === 1 },
  started: { steps: started, is: ({ record }) => record.current.phase === "progressing" },
  "on one node": { steps: onOneNode, is: hasRisen },
  baking: { steps: [...started, typing(commands.run, isBaking)], is: isBaking },
  "on both nodes": { steps: onBothNodes, is: ({ record }) => record.current.cutoff === 1_000_000 },
  failing: {
    steps: [...promoted, starting("broken"), typing(commands.advance, hasRisen)],
    is: ({ state }) => state.includes('"failed"'),
  },
  paused: { steps: [...onOneNode, typing(commands.pause)], is: ({ state }) => state.includes('"person"') },
  "waiting for approval": {
    steps: [...promoted, starting("good", WITH_APPROVAL), typing(commands.run)],
    is: ({ state }) => state.includes('"approval"'),
  },
  "paused by a gate": {
    steps: [...started, typing(runIntoGate)],
    is: ({ record }) => record.current.phase === "paused",
  },
  frozen: { steps: [...onOneNode, typing(commands.freeze)], is: ({ record }) => record.current.meta.frozen },
  "waiting for its wave": {
    steps: [...promoted, startBehindAnotherCluster],
    is: ({ state }) => state.includes('"wave"'),
  },
  "patched by hand": {
    steps: [...onOneNode, async (session) => (patch(session.record, { percent: "0" }), session.settle())],
    is: ({ record }) => record.current.isPatched,
  },
  "rolling back": {
    steps: [...onBothNodes, typing(commands.rollbackPaced, atOnce)],
    is: ({ record }) => record.current.meta.retreat,
  },
  "rolled back": { steps: [...onOneNode, typing(commands.rollback)], is: ({ record }) => record.current.meta.closed },
  reverting: {
    steps: [...promoted, typing(commands.revert, hasRisen)],
    is: ({ record }) => record.current.isReverting,
  },
  reverted: { steps: [...promoted, typing(commands.revert)], is: ({ record }) => record.current.meta.old.reverts },
  retired: { steps: [...promoted, typing(commands.uninstall, atOnce)], is: ({ record }) => record.current.isRetired },
  draining: { steps: [...started, typing(commands.run, isCordoned)], is: isCordoned, hasDrains: true },
  "draining for a revert": {
    steps: [...promoted, typing(commands.revert, isCordoned)],
    is: isCordoned,
    hasDrains: true,
  },
  "draining for a rollback": {
    steps: [...onOneNode, typing(commands.rollback, isCordoned)],
    is: isCordoned,
    hasDrains: true,
  },
};
