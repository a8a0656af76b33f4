import { nameDigest, type ConfigMap } from "../../record/configmap.js";
import type { HeardReport, Report } from "../../record/report.js";
import { badInput } from "../../base/errors.js";
import type { Ref } from "../../record/record.js";
import type { NodeSource, PodSource, Sink, Store } from "../../store/store.js";
import type { KubeClient } from "./client.js";
import { decodeLease, encodeLease, leasesPath, RECORD_LABEL, reportName, type Lease } from "./leases.js";
import { ifNotFound, named, nodeSource } from "./nodes.js";
import { podSource } from "./pods.js";
import { watchList } from "./watch.js";

const collection = (namespace: string | undefined) =>
  `/api/v1/${namespace === undefined ? "" : `namespaces/${namespace}/`}configmaps`;
const pathOf = ({ namespace, name }: Ref) => `${collection(namespace)}/${name}`;
/** Items of a list come without their kind. */
const typed = (item: ConfigMap): ConfigMap => ({ ...item, apiVersion: "v1", kind: "ConfigMap" });
const WRITER = { fieldManager: "hashroll" };
const OWNER_RECHECK_MS = 600_000;

export interface KubernetesStoreOptions {
  /** How often a watch reads everything again, which is what notices an etcd restore. Default: five minutes. */
  readonly relistMs?: number | undefined;
}

/** Records as ConfigMaps, reports as Leases. */
export class KubernetesStore implements Store {
  readonly location: string;
  readonly nodes: NodeSource;
  readonly pods: PodSource;
  private owner: { node: string; uid: string | undefined; atMs: number; lease?: string | undefined } | undefined;

  constructor(
    readonly client: KubeClient,
    private readonly options: KubernetesStoreOptions = {},
  ) {
    this.location = `context ${client.connection.context}`;
    this.nodes = nodeSource(client);
    this.pods = podSource(client);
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

  watch(ref: Ref, sink: Sink<ConfigMap>, signal: AbortSignal): Promise<void> {
    // RBAC's resourceNames covers a list or a watch only when it has this selector.
    return watchList(
      this.client,
      { ...this.options, path: collection(ref.namespace), query: named(ref.name), map: typed, signal },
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
    const map = (lease: Lease) => decodeLease(ref, lease);
    return (await this.client.list({ path, query: { ...query, limit: 2500 }, map, signal })).items.filter(
      (report) => report !== undefined,
    );
  }

  watchReports(ref: Ref, sink: Sink<HeardReport>, signal: AbortSignal): Promise<void> {
    const map = (lease: Lease) => decodeLease(ref, lease);
    // A report that turns illegible is passed over, so the one before it ages and its node falls silent.
    return watchList(
      this.client,
      { ...this.options, ...reportsOf(ref), map, signal },
      {
        replace: (reports) => sink.replace(reports.filter((report) => report !== undefined)),
        put: (report) => report && sink.put(report),
        remove: (report) => report && sink.remove(report),
        trouble: (error) => sink.trouble(error),
      },
    );
  }

  /** One server-side apply, which needs no read first and creates the Lease if need be. */
  async putReport(ref: Ref, report: Report, signal?: AbortSignal): Promise<void> {
    if (this.owner?.node !== report.node || this.now() - this.owner.atMs > OWNER_RECHECK_MS) {
      // An agent that may not read its Node still reports; its Lease just outlives the Node.
      const uid = await this.nodes.get(report.node).then(
        (node) => node?.uid,
        () => undefined,
      );
      this.owner = {
        node: report.node,
        uid: uid ?? (this.owner?.node === report.node ? this.owner.uid : undefined),
        atMs: this.now(),
      };
    }
    const { owner } = this;
    const body = encodeLease(ref, report, owner.uid, this.now());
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
    // A Lease that had to be made again was collected with its Node, which may be back under a new UID.
    if (owner.lease !== undefined && owner.lease !== metadata.uid) owner.atMs = -Infinity;
    owner.lease = metadata.uid;
  }

  close(): void {
    this.client.close();
  }
}

function reportsOf(ref: Ref) {
  return { path: leasesPath(ref.namespace), query: { labelSelector: `${RECORD_LABEL}=${nameDigest(ref.name)}` } };
}
