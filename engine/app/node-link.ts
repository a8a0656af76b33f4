import { hostname } from "node:os";
import { idlingAt } from "../agent/idling.js";
import type { SendReport } from "../agent/reporter.js";
import { groupSource, recordSource, type Source } from "../agent/source.js";
import { MAX_REPORT_EVERY_MS } from "../record/report.js";
import { quote } from "../base/text.js";
import { badInput, hasCode } from "../base/errors.js";
import type { DrainMark } from "../fleet/drain-mark.js";
import { DEFAULT_RECORD } from "../fleet/group.js";
import { normalizeName } from "../fleet/node.js";
import { LIMITS } from "../base/limits.js";
import { parseDuration } from "../base/duration.js";
import { clientOf, connect, refOf, type ConnectOptions } from "./connect.js";
import { systemClock } from "../adapters/host/clock.js";
import type { KubeClient } from "../adapters/kubernetes/client.js";
import type { NodeSource } from "../store/store.js";
import { volumeSource } from "../adapters/volume/volume.js";

export interface SourceOptions extends Pick<ConnectOptions, "name" | "namespace" | "dir" | "kubeconfig" | "context"> {
  /** Default: the host's name. */
  readonly node?: string | undefined;
  /** A mounted ConfigMap volume to read, in place of the cluster or the directory. Reports still go there. */
  readonly mount?: string | undefined;
  /** For a single pass with no `name`: the record in kube-system to take while the Node does not exist yet. */
  readonly firstRecord?: string | undefined;
  /** Default: 30s. */
  readonly reportEvery?: string | number | undefined;
  /** While it is idle. Default: the same. */
  readonly idleReportEvery?: string | number | undefined;
  readonly relistEvery?: string | number | undefined;
}

export interface NodeLink {
  readonly node: string;
  readonly source: Source;
  readonly send: SendReport | undefined;
  /** Where its labels are, on a cluster. */
  readonly nodes: NodeSource | undefined;
  readonly reportEveryMs: number;
  readonly idleReportEveryMs: number | undefined;
  /** Where it has credentials for a cluster. */
  readonly client: KubeClient | undefined;
  /** Likewise. It reads what a driver has left on this node's Node. */
  readonly readMark: (() => Promise<DrainMark | undefined>) | undefined;
  /** Where it reads from, for people. */
  readonly location: string;
  close(): void;
}

const MIN_INTERVAL_MS = 50;

export function intervalMs(value: string | number, what: string): number {
  const ms = parseDuration(String(value));
  if (ms >= MIN_INTERVAL_MS && ms <= MAX_REPORT_EVERY_MS) return ms;
  throw badInput("bad-duration", `${what} must be from ${MIN_INTERVAL_MS}ms to 1h, not ${value}.`);
}

/** Connects a node to its record (in a cluster, a directory or a mount), and to wherever its reports go. */
export async function linkNode(options: SourceOptions): Promise<NodeLink> {
  const node = normalizeName(options.node ?? hostname());
  if (node === "" || node.length > LIMITS.nodeNameLength) {
    const rule = `which has 1 to ${LIMITS.nodeNameLength} characters`;
    throw badInput("bad-node-name", `${quote(node)} is not a node's name, ${rule}.`);
  }
  const reportEveryMs = intervalMs(options.reportEvery ?? "30s", "The report interval");
  const idleMs = intervalMs(options.idleReportEvery ?? `${reportEveryMs}ms`, "The idle report interval");
  const idleReportEveryMs = idleMs === reportEveryMs ? undefined : idleMs;
  const relistMs = intervalMs(options.relistEvery ?? "5m", "The relist interval");
  const { name, namespace, dir, kubeconfig, context, mount } = options;
  const target = await connect({ name, namespace, dir, kubeconfig, context, relistMs }).catch((error: unknown) => {
    // A mount needs no rights at all. With no credentials it just does not report.
    if (mount !== undefined && hasCode(error, "no-kubeconfig")) return undefined;
    throw error;
  });
  const nodes = target?.store.nodes;
  const link = {
    node,
    reportEveryMs,
    idleReportEveryMs,
    nodes: target?.store.nodes,
    client: target && clientOf(target.store),
    readMark: nodes && (async () => (await nodes.get(node))?.drain),
    send: target?.store.putReport.bind(target.store),
    close: () => target?.store.close(),
  };
  if (mount !== undefined || !target) {
    const source = volumeSource(mount ?? "", target?.ref ?? refOf(options));
    return { ...link, source, location: `mount ${mount ?? ""}` };
  }

  const { store, ref } = target;
  if (name === undefined && ref.namespace !== DEFAULT_RECORD.namespace && store.nodes) {
    throw badInput("no-name", "An agent with no --name follows its Node's group, so a namespace alone means nothing.", {
      next: "Pass --name too.",
    });
  }
  const first = options.firstRecord === undefined ? undefined : refOf({ name: options.firstRecord });
  const slower = idleMs > reportEveryMs ? idlingAt(systemClock, node, idleMs) : undefined;
  // A relist interval that was asked for holds at all times.
  const idling = slower && options.relistEvery !== undefined ? { ...slower, relistMs: undefined } : slower;
  const source =
    name === undefined && store.nodes
      ? groupSource(store, store.nodes, node, first, idling)
      : recordSource(store, ref, idling);
  return { ...link, source, location: store.location };
}
