// The controller, put together from a real store, an election and the places that its notices go.
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { announce } from "../controller/announce.js";
import { control } from "../controller/controller.js";
import { complaintOf, Delivery } from "../controller/delivery.js";
import { Monitor } from "../controller/monitor.js";
import type { Notify } from "../controller/notice.js";
import type { DriveOptions } from "../driver/reconcile.js";
import { scoped } from "../base/clock.js";
import { badInput, messageOf } from "../base/errors.js";
import { parseDuration } from "../base/duration.js";
import { sayOnce } from "../base/say-once.js";
import { requireImage } from "../fleet/pod.js";
import { NodeWatch } from "../health/fleet-cache.js";
import { clientOf, connect, refOf, type ConnectOptions } from "./connect.js";
import { serveMonitor } from "../adapters/host/monitor.js";
import { Election } from "../adapters/kubernetes/election.js";
import { SharedWatchStore } from "../adapters/kubernetes/shared-store.js";
import { postEvent } from "./notices.js";
import { webhookSender, webhookUrl } from "./webhook.js";
import { controllerMetrics } from "../adapters/prometheus/controller-metrics.js";

export interface ControllerOptions
  extends
    Pick<ConnectOptions, "namespace" | "dir" | "kubeconfig" | "context">,
    Pick<DriveOptions, "metrics" | "gates" | "testImage" | "require"> {
  /** Whose records it drives. Default: `namespace`, which is also where its Lease is. */
  readonly watchNamespaces?: readonly string[] | undefined;
  readonly allNamespaces?: boolean | undefined;
  /** How long a dead leader holds up the next. Default: 15s. */
  readonly leaseDuration?: string | undefined;
  readonly listen?: string | undefined;
  /** Is POSTed every event of every record at least once, and each refusal or trouble. */
  readonly notifyWebhook?: string | undefined;
  /** What the webhook is told that this cluster is called. Default: the kubeconfig's context. */
  readonly clusterName?: string | undefined;
  readonly onNotice?: Notify | undefined;
  readonly signal: AbortSignal;
}

/** Drives every record started with `auto`, until the signal aborts. */
export async function runController(options: ControllerOptions): Promise<void> {
  const webhook = options.notifyWebhook === undefined ? undefined : webhookUrl(options.notifyWebhook);
  const leaseMs = parseDuration(options.leaseDuration ?? "15s");
  if (leaseMs < 1000) throw badInput("bad-duration", "The Lease must last at least 1s.");
  requireImage(options.testImage);
  const watched = options.watchNamespaces?.map((namespace) => refOf({ namespace }).namespace);
  const { namespace, dir, kubeconfig, context, metrics, gates } = options;
  const { store: connected, ref, clock } = await connect({ namespace, dir, kubeconfig, context });
  const client = clientOf(connected);
  const store = client ? new SharedWatchStore(client) : connected;
  let isLeader = false;
  let monitor: Monitor | undefined;
  const { page, count } = controllerMetrics(() => ({
    isLeader,
    webhookIsFailing: delivery?.isFailing ?? false,
    records: monitor?.read() ?? [],
    git: isLeader ? monitor?.git : undefined,
    missing: isLeader ? monitor?.missing : undefined,
  }));

  const log: Notify = (notice) => {
    count(notice.event);
    options.onNotice?.(notice);
  };
  const warn = (message: string) => log({ level: "warn", event: "trouble", message });
  const logTrouble = sayOnce(warn);
  const cluster = options.clusterName ?? client?.connection.context ?? store.location;
  const delivery: Delivery | undefined = webhook && new Delivery(webhookSender(webhook, cluster), clock, warn);
  // Events are posted in order, and a slow API server never holds up a rollout.
  let posted = Promise.resolve();
  const notify: Notify = (notice) => {
    log(notice);
    const complaint = complaintOf(notice, store.now());
    if (complaint) delivery?.enqueue(complaint);
    posted = posted
      .then(() => client && postEvent(client, notice))
      .catch((error: unknown) => logTrouble(`An Event was not posted: ${messageOf(error)}`));
  };

  const namespaces = options.allNamespaces || !client ? [undefined] : [...new Set(watched ?? [ref.namespace])];
  const judging = { metrics, gates, testImage: options.testImage, require: options.require };
  async function lead(signal: AbortSignal) {
    // Each record that is being driven listens to it.
    setMaxListeners(0, signal);
    const supervising = { store, clock, namespaces, signal };
    const nodeWatch = new NodeWatch();
    monitor = options.listen === undefined ? undefined : new Monitor({ store, clock }, nodeWatch);
    const { onRecords, onStatus, onGit, onMissing } = monitor ?? {};
    const monitoring = { onRecords, onStatus, onGit, onMissing, nodeWatch };
    isLeader = true;
    log({ level: "info", event: "leading", message: `Driving the records of ${store.location}.` });
    await Promise.all([
      control({ ...supervising, ...judging, ...monitoring, notify, actor: "controller" }),
      delivery && announce({ ...supervising, delivery, notify: log }),
      delivery?.run(signal),
    ]);
    isLeader = false;
    monitor?.onRecords(new Map());
    log({ level: "info", event: "standby", message: "No longer the leader." });
  }

  const server = options.listen === undefined ? undefined : await serveMonitor(options.listen, page);
  try {
    const serving = server ? ` Metrics on port ${server.port}.` : "";
    log({ level: "info", event: "standby", message: `Waiting to be the leader.${serving}` });
    const identity = `${hostname()}_${randomUUID().slice(0, 8)}`;
    const onTrouble = (error: unknown) => logTrouble(messageOf(error));
    const election = client && new Election({ client, clock, namespace: ref.namespace, identity, leaseMs, onTrouble });
    await (election ? election.run(options.signal, lead) : scoped(options.signal, lead));
    await posted;
  } finally {
    monitor?.onRecords(new Map());
    server?.close();
    store.close();
  }
}
