// For each command in the runbook: the trouble that it is printed for, and what it must do to the nodes.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import * as engine from "../../engine/index.js";
import { revisionOf } from "../agent/records.js";
import { FAILS } from "../support/agents.js";
import { nodeObject } from "../support/node-objects.js";
import { directoryOf } from "../support/rollout.js";
import { startWebhook } from "../support/webhook.js";
import { config, STRATEGY, type Incident } from "./incident.js";

export interface Recovery {
  trouble(incident: Incident): Promise<unknown>;
  /** What the runbook says to do by hand after the command. */
  afterwards?(incident: Incident): Promise<unknown>;
  /**
   * For each node, in bucket order, every config that its service has loaded by the end, from the very first. The
   * last is what it has on disk.
   */
  readonly loads: readonly string[];
  readonly phase: engine.Phase;
  /** 0 unless given. */
  readonly code?: number;
  readonly prints?: RegExp;
}

const BAD = FAILS.probe;
const SHORT_DEADLINE = { deadline: "2s" };
const PROMOTED = { loads: ["good new", "good new"], phase: "stable" } as const;
const TAKEN_BACK = { loads: ["good new good", "good"], phase: "rolled-back" } as const;

function offerPath({ placeholders }: Incident, text: string) {
  placeholders.PATH = directoryOf(config(text));
}

async function canaryRunsNew({ start, advance, untilRunning }: Incident, strategy?: engine.StrategySpec) {
  await start("new", strategy);
  await advance("1node");
  await untilRunning("new", "good");
}

/** The canary's agent refuses every candidate, until it is started again as it was. */
async function canaryRefuses({ nodes: [canary], start, run, placeholders }: Incident) {
  await canary.stop();
  await canary.start({ validate: "false" });
  await start("new");
  await run("rolled-back");
  placeholders.NODE = canary.name;
}

async function lastNodeGoesMissing({ record, nodes, start, run, untilRunning, lengthenDeadline }: Incident) {
  await start("new", { stages: ["100%"], ...SHORT_DEADLINE });
  await nodes[2].stop();
  await record.advance(100);
  await untilRunning("new", "new", "good");
  await run("paused");
  await lengthenDeadline();
}

/** Has this happen while a driver is at work on the stage, which must then pause. */
async function pausedBy({ run }: Incident, mishap: () => Promise<unknown>) {
  let happened: Promise<unknown> | undefined;
  const judge = async () => {
    await (happened ??= mishap());
    return { outcome: "wait", reason: "The stage must not pass first." } as const;
  };
  return run("paused", { gates: [{ name: "mishap", judge }] });
}

/** Every Node stops being Ready, on both sides, and then recovers. */
async function kubeletsGoDown(incident: Incident) {
  const setReady = async (ready: boolean) => {
    // The canary is the last to go down, so that it is never the only one.
    for (const { name } of incident.nodes.toReversed())
      await incident.cluster.request("PATCH", `/api/v1/nodes/${name}/status`, nodeObject({ name, ready }, 0));
  };
  // A Node counts as down after half of the deadline.
  await canaryRunsNew(incident, { deadline: "16s" });
  // Conditions are stamped in whole seconds, and one from the stage's own second would read as "down before the stage".
  await sleep(1000);
  const { reason } = await pausedBy(incident, () => setReady(false));
  expect(reason.message).toContain("looks like an outage");
  await incident.lengthenDeadline();
  await setReady(true);
}

/** Every node's service falls ill, for a reason that has nothing to do with the candidate, and then recovers. */
async function servicesFallIll(incident: Incident) {
  const { record, nodes, run, untilRunning } = incident;
  const [canary, other] = nodes;
  await canaryRunsNew(incident);
  other.setSick(true);
  await record.untilReported(other, { state: "unhealthy" });
  canary.setSick(true);
  await untilRunning("good", "good");
  await run("paused");
  for (const node of nodes) node.setSick(false);
  await record.untilReported(other, { state: "ready" });
}

async function percentSetByHand({ record, start, run, untilRunning }: Incident) {
  await start("new");
  await record.edit((data) => (data.percent = "100"));
  await untilRunning("new", "new");
  await run("paused");
}

async function oldSideEdited(incident: Incident) {
  await canaryRunsNew(incident);
  await pausedBy(incident, () => incident.record.edit((data) => (data["old.app.conf"] = "edited")));
}

async function badConfigPromoted({ start, run }: Incident) {
  await start("harmful");
  await run("promoted");
}

async function frozenAtCanary(incident: Incident) {
  await canaryRunsNew(incident);
  await engine.freeze(incident.record.target);
}

/** By where each is printed. Where there are several, the command must serve in each of them. */
export const RECOVERIES: Record<string, Recovery | Recovery[]> = {
  "Look first": {
    async trouble(incident) {
      await canaryRunsNew(incident);
      incident.placeholders.NODE = incident.nodes[0].name;
    },
    loads: ["good new", "good"],
    phase: "progressing",
    // This cluster has no policies, which `doctor` finds.
    code: 3,
    prints: /progressing[^]*new side[^]*-good[^]*\+new[^]*advance[^]*FAIL policies/,
  },

  "Stop it now #1": { trouble: canaryRunsNew, ...TAKEN_BACK },
  "Stop it now #2": { trouble: canaryRunsNew, ...TAKEN_BACK, phase: "paused" },
  "Stop it now #3": { trouble: canaryRunsNew, loads: ["good new", "good"], phase: "paused" },
  "Stop it now #4": { trouble: canaryRunsNew, loads: ["good new", "good"], phase: "paused", prints: /Frozen/ },

  "It was rolled back / The config": {
    async trouble(incident) {
      await incident.start(BAD);
      await incident.run("rolled-back");
      offerPath(incident, "fixed");
    },
    loads: [`good ${BAD} good fixed`, "good fixed"],
    phase: "stable",
  },
  "It was rolled back / Something else, now put right": {
    async trouble(incident) {
      await canaryRefuses(incident);
      await incident.nodes[0].stop();
      await incident.nodes[0].start();
    },
    ...PROMOTED,
  },
  "It was rolled back / One odd node": { trouble: canaryRefuses, loads: ["good", "good new"], phase: "stable" },

  "It is paused / It is frozen": { trouble: frozenAtCanary, ...PROMOTED },
  "It is paused / One node is missing, and cannot be brought back": {
    async trouble(incident) {
      await lastNodeGoesMissing(incident);
      incident.placeholders.NODE = incident.nodes[2].name;
    },
    loads: ["good new", "good new", "good"],
    phase: "stable",
    prints: /Promoted \w+ on 2 of 3 nodes/,
  },
  "It is paused / A stage needs approval": {
    async trouble({ start, run }) {
      await start("new", { stages: ["1node", { to: "100%", approve: true }] });
      await run("paused");
    },
    ...PROMOTED,
  },
  "It is paused / Nodes are missing at the deadline": [
    {
      async trouble(incident) {
        await lastNodeGoesMissing(incident);
        await incident.nodes[2].start();
      },
      loads: ["good new", "good new", "good new"],
      phase: "stable",
    },
    {
      async trouble(incident) {
        await lastNodeGoesMissing(incident);
        await incident.cluster.request("DELETE", `/api/v1/nodes/${incident.nodes[2].name}`);
      },
      loads: ["good new", "good new", "good"],
      phase: "stable",
    },
  ],
  "It is paused / Spot nodes keep going missing": {
    trouble: lastNodeGoesMissing,
    loads: ["good new", "good new", "good"],
    phase: "stable",
  },
  "It is paused / A gate is waiting at the deadline": {
    async trouble({ start, run, advance, untilRunning, lengthenDeadline, placeholders }) {
      const result = [{ metric: {}, value: [0, "0"] }];
      const broken = await startWebhook(503);
      const mended = await startWebhook(
        200,
        JSON.stringify({ status: "success", data: { resultType: "vector", result } }),
      );
      await start("new", { queries: [{ name: "errors", query: "errors", max: 1 }], ...SHORT_DEADLINE });
      await advance("1node");
      await untilRunning("new", "good");
      await run("paused", { metrics: engine.prometheus(broken.url) });
      await lengthenDeadline();
      placeholders.URL = mended.url;
    },
    ...PROMOTED,
  },
  "It is paused / It looks like an outage #1": { trouble: kubeletsGoDown, ...PROMOTED },
  "It is paused / It looks like an outage #2": { trouble: kubeletsGoDown, ...TAKEN_BACK },
  "It is paused / Nodes gave up the candidate in an outage": {
    trouble: servicesFallIll,
    loads: ["good new good new", "good new"],
    phase: "stable",
  },
  "It is paused / The percentage was set by hand #1": { trouble: percentSetByHand, ...PROMOTED },
  "It is paused / The percentage was set by hand #2": {
    trouble: percentSetByHand,
    loads: ["good new good", "good new good"],
    phase: "rolled-back",
  },
  "It is paused / A driver found a side edited in place #1": {
    async trouble(incident) {
      await oldSideEdited(incident);
      await incident.record.edit((data) => (data["old.app.conf"] = "good"));
    },
    ...PROMOTED,
  },
  "It is paused / A driver found a side edited in place #2": {
    async trouble(incident) {
      await oldSideEdited(incident);
      offerPath(incident, "wanted");
    },
    loads: ["good new good wanted", "good wanted"],
    phase: "stable",
  },

  "It does not move / `progressing`, with no driver": { trouble: canaryRunsNew, ...PROMOTED },
  "It does not move / No agent has reported": {
    async trouble({ cluster, nodes, start }) {
      await Promise.all(nodes.map((node) => node.stop("SIGKILL")));
      await cluster.request("DELETE", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases");
      await start("new");
    },
    loads: ["good", "good"],
    phase: "progressing",
    code: 3,
    prints: /No agent is reporting on 2 nodes/,
  },
  "It does not move / Waiting for a time window": {
    async trouble({ start, placeholders }) {
      const closedDay = new Date(Date.now() + 3 * 86_400_000).toUTCString().slice(0, 3);
      await start("new", { windows: [`${closedDay} 09:00-10:00`] });
      placeholders.PERCENT = "18%";
    },
    loads: ["good new", "good"],
    phase: "progressing",
  },

  "One node was left behind": {
    async trouble(incident) {
      const [canary] = incident.nodes;
      await canaryRefuses(incident);
      await engine.skip(incident.record.target, canary.name);
      await engine.retry(incident.record.target);
      await incident.run("promoted");
      await canary.stop();
      await canary.start();
      await incident.record.untilReported(canary, { state: "failed", side: "old" });
    },
    ...PROMOTED,
  },

  "A bad config was promoted #1": {
    trouble: badConfigPromoted,
    loads: ["good harmful good", "good harmful good"],
    phase: "stable",
  },
  "A bad config was promoted #2": {
    trouble: badConfigPromoted,
    loads: ["good harmful good", "good harmful good"],
    phase: "stable",
  },
  "A bad config was promoted #3": {
    async trouble(incident) {
      await badConfigPromoted(incident);
      await incident.start("worse");
      await incident.run("promoted");
      incident.placeholders.REVISION = revisionOf(config("good")).slice(0, 12);
    },
    loads: ["good harmful worse good", "good harmful worse good"],
    phase: "stable",
  },

  "etcd was restored": {
    async trouble(incident) {
      const { record, nodes, start, run } = incident;
      const restore = await record.backUp();
      await start("new");
      await run("promoted");
      for (const node of nodes) await record.untilReported(node, { side: "old" });
      await restore();
      for (const node of nodes) await record.untilReported(node, { state: "holding" });
      offerPath(incident, "new");
    },
    ...PROMOTED,
  },
  "The record was deleted #1": {
    async trouble({ record, nodes }) {
      await record.remove();
      for (const node of nodes) await record.untilReported(node, { state: "holding" });
    },
    loads: ["good", "good"],
    phase: "stable",
  },
  "The record was deleted #2": {
    async trouble(incident) {
      const { record, nodes, placeholders } = incident;
      await record.remove();
      for (const node of nodes) await record.untilReported(node, { state: "holding" });
      offerPath(incident, "good");
      placeholders.FILE = join(directoryOf({ "strategy.yaml": JSON.stringify(STRATEGY) }), "strategy.yaml");
    },
    loads: ["good", "good"],
    phase: "stable",
  },

  "A node is down and its agent is not running": {
    async trouble(incident) {
      await canaryRunsNew(incident);
      await incident.nodes[0].stop("SIGKILL");
    },
    async afterwards({ nodes: [canary] }) {
      rmSync(join(canary.target, "app.conf"));
      await canary.start();
    },
    ...TAKEN_BACK,
  },
};
