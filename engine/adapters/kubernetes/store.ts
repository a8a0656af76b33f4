import { nameDigest, type ConfigMap } from "../../record/configmap.js";
import type { HeardReport, Report } from "../../record/report.js";
import { badInput, hasCode, messageOf } from "../../base/errors.js";
import type { Ref } from "../../record/record.js";
import { mappedSink } from "../../store/mapped-sink.js";
import type { IdlePace } from "../../store/renewal.js";
import type { DrainSource, NodeSource, PodSource, Sink, Store, TestPodSource } from "../../store/store.js";
import type { KubeClient } from "./client.js";
import { drainSource } from "./drains.js";
import {
  decodeLease,
  decodeReportLease,
  encodeLease,
  leasesPath,
  RECORD_LABEL,
  reportName,
  type Lease,
} from "./leases.js";
import { ifNotFound, named, nodeSource } from "./nodes.js";
import { podSource } from "./pods.js";
import { testPodSource } from "./test-pods.js";
import { watchList } from "./watch.js";

const collection = (namespace: string | undefined) =>
  `/api/v1/${namespace === undefined ? "" : `namespaces/${namespace}/`}configmaps`;
const pathOf = ({ namespace, name }: Ref) => `${collection(namespace)}/${name}`;
/** Items of a list come without their kind. */
const typed = (item: ConfigMap): ConfigMap => ({ ...item, apiVersion: "v1", kind: "ConfigMap" });
const WRITER = { fieldManager: "hashroll" };
/** How often an agent looks again for a Node that it could not read. */
const OWNER_RECHECK_MS = 600_000;

/** The Node that owns an agent's Lease, as it was last read, and the UID of that Lease. */
interface Owner {
  readonly node: string;
  readonly uid: string | undefined;
  readonly atMs: number;
  lease?: string | undefined;
}

export interface KubernetesStoreOptions {
  /** How often a watch reads everything again, which is what notices an etcd restore. Default: five minutes. */
  readonly relistMs?: number | undefined;
}

/** Records as ConfigMaps, reports as Leases. */
export class KubernetesStore implements Store {
  readonly location: string;
  readonly nodes: NodeSource;
  readonly pods: PodSource;
  readonly testPods: TestPodSource;
  readonly drains: DrainSource;
  private owner: Owner | undefined;

  constructor(
    readonly client: KubeClient,
    private readonly options: KubernetesStoreOptions = {},
  ) {
    this.location = `context ${client.connection.context}`;
    this.nodes = nodeSource(client);
    this.pods = podSource(client);
    this.testPods = testPodSource(client);
    this.drains = drainSource(client);
  }

  now(): number {
    return this.client.now();
  }

  get(ref: Ref): Promise<ConfigMap | undefined> {
    return this.client.request<ConfigMap>({ method: "GET", path: pathOf(ref) }).catch(ifNotFound);
  }

  async list(namespace: string | undefined, label?: string): Promise<ConfigMap[]> {
    return (
      await this.client.list({ path: collection(namespace), query: { labelSelector: label, limit: 50 }, map: typed })
    ).items;
  }

  create(body: ConfigMap): Promise<ConfigMap> {
    return this.client.request({ method: "POST", path: collection(body.metadata.namespace), query: WRITER, body });
  }

  async update(body: ConfigMap): Promise<ConfigMap> {
    // The server would take a PUT without a version as "overwrite whatever is there".
    if (!body.metadata.resourceVersion) throw badInput("no-version", "An update needs the version that was read.");
    return this.client.request({ method: "PUT", path: pathOf(body.metadata), query: WRITER, body });
  }

  async remove({ metadata }: ConfigMap): Promise<void> {
    const body = { preconditions: { resourceVersion: metadata.resourceVersion ?? "" } };
    await this.client.request({ method: "DELETE", path: pathOf(metadata), body });
  }

  watch(ref: Ref, sink: Sink<ConfigMap>, signal: AbortSignal, idle?: IdlePace): Promise<void> {
    // RBAC's resourceNames covers a list or a watch only when it has this selector.
    return watchList(
      this.client,
      { ...this.options, path: collection(ref.namespace), query: named(ref.name), map: typed, signal, idle },
      sink,
    );
  }

  watchAll(namespace: string | undefined, label: string, sink: Sink<ConfigMap>, signal: AbortSignal): Promise<void> {
    return watchList(
      this.client,
      { ...this.options, path: collection(namespace), query: { labelSelector: label }, map: typed, signal },
      sink,
    );
  }

  async report(ref: Ref, node: string): Promise<HeardReport | undefined> {
    const path = `${leasesPath(ref.namespace)}/${reportName(ref, node)}`;
    return this.client.request<Lease>({ method: "GET", path }).then((lease) => decodeLease(ref, lease), ifNotFound);
  }

  async reports(ref: Ref, signal?: AbortSignal): Promise<HeardReport[]> {
    const { path, query } = reportsOf(ref);
    const map = decoderFor(ref);
    return (await this.client.list({ path, query: { ...query, limit: 2500 }, map, signal })).items.filter(
      (report) => report !== undefined,
    );
  }

  watchReports(ref: Ref, sink: Sink<HeardReport>, signal: AbortSignal): Promise<void> {
    const map = decoderFor(ref);
    // A report that turns illegible is passed over, so the one before it ages and its node falls silent.
    return watchList(
      this.client,
      { ...this.options, ...reportsOf(ref), map, signal },
      mappedSink(sink, (report) => report),
    );
  }

  async putReport(ref: Ref, report: Report, signal?: AbortSignal): Promise<void> {
    const known = this.owner?.node === report.node ? this.owner : undefined;
    const stands = known && (known.uid !== undefined || this.now() - known.atMs <= OWNER_RECHECK_MS);
    const owner = stands ? known : await this.findOwner(report.node);
    const lease = await this.applyLease(ref, report, owner.uid, signal);
    const wasRemade = owner.lease !== undefined && owner.lease !== lease;
    owner.lease = lease;
    if (!wasRemade) return;
    // The last Lease may have been collected with its Node. If that is back under a new UID, this one would be too.
    const found = await this.findOwner(report.node, owner.uid);
    found.lease = found.uid === owner.uid ? lease : await this.applyLease(ref, report, found.uid, signal);
  }

  /** An agent that may not read its Node still reports; its Lease just outlives the Node. */
  private async findOwner(node: string, lastUid?: string): Promise<Owner> {
    const found = await this.nodes.get(node).catch(() => undefined);
    return (this.owner = { node, uid: found?.uid ?? lastUid, atMs: this.now() });
  }

  /**
   * Under OwnerReferencesPermissionEnforcement, as on OpenShift, only whoever may delete a Lease may change its owner.
   * An agent may neither delete nor read one, so it then changes the report and leaves the owner as it is.
   */
  private async applyLease(ref: Ref, report: Report, nodeUid: string | undefined, signal: AbortSignal | undefined) {
    try {
      return await this.putLease(ref, report, nodeUid, signal);
    } catch (error) {
      if (!hasCode(error, "forbidden") || !messageOf(error).includes("ownerRef")) throw error;
      const body = encodeLease(ref, report, undefined, this.now());
      const path = `${leasesPath(ref.namespace)}/${body.metadata.name}`;
      return (await this.client.request<Lease>({ method: "PATCH", path, body, retries: 0, signal })).metadata.uid;
    }
  }

  /** One server-side apply, which needs no read first and creates the Lease if need be. Gives the Lease's UID. */
  private async putLease(ref: Ref, report: Report, nodeUid: string | undefined, signal: AbortSignal | undefined) {
    const body = encodeLease(ref, report, nodeUid, this.now());
    const { metadata } = await this.client.request<Lease>({
      method: "PATCH",
      path: `${leasesPath(ref.namespace)}/${body.metadata.name}`,
      query: { fieldManager: "hashroll-agent", force: true },
      contentType: "application/apply-patch+yaml",
      body,
      retries: 0,
      timeoutMs: 15_000,
      signal,
    });
    return metadata.uid;
  }

  close(): void {
    this.client.close();
  }
}

function reportsOf(ref: Ref) {
  return { path: leasesPath(ref.namespace), query: { labelSelector: `${RECORD_LABEL}=${nameDigest(ref.name)}` } };
}

function decoderFor(ref: Ref) {
  const digest = nameDigest(ref.name);
  return (lease: Lease) => decodeReportLease(digest, lease);
}
