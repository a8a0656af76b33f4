// One real agent on a simulated disk, store and clock, with a service whose behaviour is written in its config.
import { Agent } from "../../engine/agent/agent.js";
import { recordSource } from "../../engine/agent/source.js";
import { DEFAULT_RECORD as ref } from "../../engine/fleet/group.js";
import { renderOnNode } from "../../engine/layout/on-node.js";
import * as engine from "../../engine/index.js";
import { stage } from "../../engine/operations/start.js";
import { MemoryDisk } from "../simulation/disk.js";
import { MemoryStore } from "../simulation/memory-store.js";
import { Process } from "../simulation/process.js";
import { Random } from "../simulation/random.js";
import { VirtualTime } from "../simulation/virtual-time.js";

export const filesOf = (texts) => new Map(Object.entries(texts).map(([name, text]) => [name, Buffer.from(text)]));
const textsOf = (files) => Object.fromEntries([...files].map(([name, bytes]) => [name, Buffer.from(bytes).toString()]));

/** Runs `story` in virtual time. A config with the word BROKEN in it fails the probe. */
export function onNode(story: (node: ReturnType<typeof build>) => Promise<void>) {
  const node = build();
  return node.time.run(story(node));
}

function build() {
  const [time, random] = [new VirtualTime(), new Random(1)];
  const now = () => Date.parse("2030-01-01T00:00:00Z") + time.nowMs;
  const [store, disk] = [new MemoryStore(now), new MemoryDisk(now)];
  const target = { store, ref, clock: time.clock(random.next), actor: "person" };
  const sleep = (seconds = 20) => time.sleep(seconds * 1000);
  const edit = async (data) => {
    const configMap = await store.get(ref);
    store.overwrite({ ...configMap, data: { ...configMap.data, ...data } });
  };

  const node = {
    ...{ time, store, disk, target, sleep, edit },
    boots: 0,
    targetDir: "/target",
    process: undefined,
    /** Each set of files that the service has loaded, in order. */
    loads: [],
    /** Hooks in place of the usual ones. */
    hooks: {},
    /** Roots beside the target, each in the directory of its name: the hooks in place of the usual ones. */
    roots: {},
    /** What each root's service last loaded, and every reload in order: the root's name, or "target". */
    rootLoads: {},
    reloads: [],
    loadRoot: (name) => void (node.rootLoads[name] = node.files(`/${name}`)),
    labels: {},
    memoryMi: 4096,
    files: (directory = node.targetDir) => textsOf(disk.filesIn(directory)),
    loaded: () => node.loads.at(-1),
    load: () => void node.loads.push(node.files()),
    report: () => store.report(ref, "node-1"),
    put: (name, text, directory = node.targetDir) => disk.put(`${directory}/${name}`, Buffer.from(text)),

    /** Kills the agent that is running, if one is, and makes another. */
    agent(settings = {}) {
      node.process?.kill();
      const process = (node.process = new Process(time, random));
      const service = {
        reload: async () => void (node.reloads.push("target"), node.load()),
        probe: async () => (JSON.stringify(node.loaded() ?? {}).includes("BROKEN") ? "broken" : undefined),
        ...node.hooks,
      };
      const rootOf = (name) => ({
        directory: `/${name}`,
        service: process.steps({
          reload: async () => void (node.reloads.push(name), node.loadRoot(name)),
          probe: async () => (JSON.stringify(node.rootLoads[name] ?? {}).includes("BROKEN") ? "broken" : undefined),
          ...node.roots[name],
        }),
      });
      const roots = Object.keys(node.roots);
      const facts = { name: "node-1", cpus: 2, labels: async () => node.labels, roots, targetName: "main" };
      return new Agent({
        roots: new Map(roots.map((name) => [name, rootOf(name)])),
        render: (files) => renderOnNode(files, { ...facts, memoryMi: node.memoryMi }),
        ...{ node: "node-1", source: recordSource(store, ref), send: process.steps(store, false).putReport },
        ...{ disk: process.steps(disk), service: process.steps(service), clock: process.clock },
        ...{
          targetDir: node.targetDir,
          stateDir: "/state",
          bootId: String(node.boots),
          join: "apply",
          drift: "repair",
        },
        ...{ reportEveryMs: 30_000, probeEveryMs: 5000, probeTimeoutMs: 10_000, ...settings },
      });
    },
    async start(settings = {}) {
      void node.agent(settings).run(new AbortController().signal);
      await sleep(5);
    },

    // An operator's moves. Each leaves the agent time to follow.
    init: (texts) => engine.init(target, filesOf(texts), { force: true }),
    async offer(texts, options = {}, seconds = 20) {
      // It is not linted, since agents must not count on that.
      await stage(target, filesOf(texts), { replace: true, now: true, salt: 1, ...options }, "start");
      await engine.advance(target, { to: "100", force: true, now: true });
      await sleep(seconds);
    },
    async promote(texts?) {
      if (texts) await node.offer(texts);
      await engine.promote(target, { force: true });
      await sleep();
    },
    async rollback(seconds = 20) {
      await engine.rollback(target, { paced: false });
      await sleep(seconds);
    },
    deleteRecord: async () => store.remove(await store.get(ref)),
  };
  return node;
}
