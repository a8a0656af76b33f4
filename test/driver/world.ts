// A fleet on virtual time, for the driver's rules. Each node follows the record with the real follower.
import { setMaxListeners } from "node:events";
import { followSource } from "../../engine/agent/follow.js";
import { recordSource } from "../../engine/agent/source.js";
import { describeMachine } from "../../engine/app/node-facts.js";
import * as engine from "../../engine/index.js";
import { MemoryStore } from "../simulation/memory-store.js";
import { Random } from "../simulation/random.js";
import { VirtualTime } from "../simulation/virtual-time.js";
import { filesOf } from "../support/rollout.js";

/** A Monday. */
const EPOCH_MS = Date.parse("2030-01-07T00:00:00Z");
export const MINUTE = 60_000;

/** `onNew` says what the candidate does to a node: nothing, "fail", "die", "vanish", "kill-kubelet". */
export function inWorld(options, story: (world: ReturnType<typeof build>) => Promise<void>) {
  const world = build(options);
  const told = async () => {
    await engine.init(world.target, filesOf({ a: "old" }), { force: true });
    for (let index = 0; index < (options.size ?? 100); index++) world.join(`node-${index}`, options.labels?.(index));
    await world.sleep(MINUTE);
    await story(world);
  };
  return world.time.run(told().finally(() => world.nodes.forEach((node) => node.die())));
}

/** Worlds that are given the same `time` are clusters beside each other. */
export function build({
  onNew = (_name: string, _text: string): string | undefined => void [_name, _text],
  idleReportEveryMs = undefined,
  time = new VirtualTime(),
}) {
  const clock = time.clock(new Random(1).next);
  const store = new MemoryStore(() => EPOCH_MS + time.nowMs, { withNodes: true });
  const ref = { namespace: "kube-system", name: "kubelet-default" };
  const target = { store, ref, clock, actor: "test" };
  const nodes = new Map();
  const moving = { now: new Set<string>(), seen: [] as string[][] };

  function changeNode(name: string, changes) {
    const readySince = "ready" in changes && { readySinceMs: store.now() };
    store.nodeObjects.put(name, { ...store.nodeObjects.items.get(name), ...readySince, ...changes });
  }

  /** With `bootMs`, its Node is NotReady for that long, and only then does its agent start. */
  function join(name: string, labels = {}, bootMs = 0) {
    const stop = new AbortController();
    setMaxListeners(0, stop.signal);
    const node = { name, side: "old", kubeletUp: true, agentUp: true, everNew: false, die: () => stop.abort() };
    node.loseAgent = () => (node.agentUp = false);
    /** The machine is lost, and its Node and Leases are deleted. */
    node.vanish = () => {
      node.die();
      for (const objects of [store.nodeObjects, store.heartbeats, store.reportsOf(ref)]) objects.remove(name);
    };
    nodes.set(name, node);
    const booting = bootMs > 0 && { ready: false, readySinceMs: store.now() };
    store.nodeObjects.put(name, { name, labels, createdMs: store.now(), ready: true, ...booting });
    void (async () => {
      for (; !stop.signal.aborted; await time.sleep(10_000, stop.signal))
        if (node.kubeletUp) store.heartbeats.put(name, { name, heardMs: store.now(), validMs: 40_000 });
    })();
    const send = async (to, report) =>
      void (stop.signal.aborted || !node.agentUp || (await store.putReport(to, report)));
    const parts = {
      node: name,
      source: recordSource(store, ref),
      clock,
      send,
      reportEveryMs: 30_000,
      idleReportEveryMs,
      render: describeMachine({ node: name, labels, nodes: undefined }).render,
    };
    void (async () => {
      if (booting)
        await time.sleep(bootMs, stop.signal).then(() => stop.signal.aborted || changeNode(name, { ready: true }));
      for await (const update of followSource(parts, stop.signal)) {
        if (!node.agentUp) return;
        if (time.nowMs > MINUTE / 2) moving.seen.push([...moving.now.add(name)]);
        node.side = update.side;
        node.runs = update.files.has("a") ? Buffer.from(update.files.get("a")).toString() : "nothing";
        node.fail = update.fail;
        node.everNew ||= update.side === "new";
        await time.sleep(5000 + 5000 * clock.random());
        moving.now.delete(name);
        const fate = update.side === "new" ? onNew(name, node.runs) : undefined;
        if (fate === "die") node.die();
        if (fate === "vanish") node.vanish();
        if (fate === "kill-kubelet") node.kubeletUp = false;
        if (fate === "fail") update.fail("it crashed");
        else update.healthy();
      }
    })();
    return node;
  }

  const sleep = (ms: number) => time.sleep(ms);
  const status = () => engine.status(target);
  return {
    ...{ time, store, target, nodes, join, changeNode, sleep, status },
    boot: (name: string, bootMs: number) => join(name, {}, bootMs),
    isInService: (name: string) => store.nodeObjects.items.has(name) && !store.nodeObjects.items.get(name).leaving,
    /** Who was changing config, at each moment that a node began to. */
    inFlight: moving.seen,
    reached: () => [...nodes.values()].filter((node) => node.everNew).length,
    onSide: (side: string) => [...nodes.values()].filter((node) => node.side === side),
    start: (strategy = {}, more = {}, text = "new") =>
      engine.start(target, filesOf({ a: text }), { strategy, ...more }),
    run: (more = {}) => engine.run(target, more),
    events: async () => (await engine.history(target)).events.map(({ action, percent }) => `${action} ${percent}`),
    async untilBaking(percent: number) {
      const baking = ({ stages }) => stages.some((stage) => stage.percent === percent && stage.bakeLeftMs !== null);
      while (!baking(await status())) await sleep(2000);
    },
  };
}
