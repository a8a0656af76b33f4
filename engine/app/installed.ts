// Everything that hashroll puts in a cluster, and its removal.
import type { KubeClient } from "../adapters/kubernetes/client.js";
import { RECORD_LABEL } from "../adapters/kubernetes/leases.js";
import { ifNoPolicy, named } from "../adapters/kubernetes/nodes.js";
import { TEST_POD_LABEL } from "../adapters/kubernetes/pod-object.js";
import { liftStartupTaint, STARTUP_TAINT } from "../adapters/kubernetes/startup-taint.js";
import type { Clock } from "../base/clock.js";
import { hasCode, unavailable } from "../base/errors.js";
import { forEachLimited } from "../base/parallel.js";
import { listSome } from "../base/text.js";
import { GROUP_KEY } from "../fleet/node.js";
import { APP_LABEL } from "../install/object.js";
import { POLICY_GROUP } from "../install/policies.js";
import { CONTROLLER_LEASE, KIND_LABEL, OWN_PREFIX } from "../record/configmap.js";
import { TEST_NAMESPACE } from "../store/store.js";

/** One thing to remove. For a Node, it is only hashroll's annotation and taint. */
export interface Installed {
  readonly kind: string;
  readonly namespace?: string | undefined;
  readonly name: string;
}

interface Kind {
  readonly kind: string;
  readonly api: string;
  readonly plural: string;
  readonly query: { readonly labelSelector?: string; readonly fieldSelector?: string };
  /** What else an object must show to be ours. */
  readonly isOurs?: (object: Listed) => boolean;
}

interface Listed {
  readonly metadata: {
    readonly name: string;
    readonly namespace?: string;
    readonly deletionTimestamp?: string;
    readonly annotations?: Readonly<Record<string, string>>;
  };
  readonly spec?: { readonly taints?: readonly { readonly key: string }[] };
}

const [CORE, APPS, LEASES] = ["/api/v1", "/apis/apps/v1", "/apis/coordination.k8s.io/v1"];
const [RBAC, POLICY] = ["/apis/rbac.authorization.k8s.io/v1", `/apis/${POLICY_GROUP}/v1`];
const BY_APP_LABEL = { labelSelector: Object.entries(APP_LABEL).flat().join("=") };
/** A user may give objects of their own the same label, such as a Deployment of the dashboard. */
const PRINTED_NAME = /^hashroll-(agents?|controller|operator|viewer|records|critical-pods)($|[-.])/;
const PARALLEL_REQUESTS = 16;
const MAX_PASSES = 5;
/** A namespace takes seconds to go, unless a finalizer or an API that is down holds it for good. */
const NAMESPACE_WAIT_MS = 60_000;
const NAMESPACE_POLL_MS = 500;

const printed = (kind: string, api: string, plural = `${kind.toLowerCase()}s`): Kind => ({
  ...{ kind, api, plural, query: BY_APP_LABEL },
  isOurs: ({ metadata }) => PRINTED_NAME.test(metadata.name),
});

const isMarked = ({ metadata, spec }: Listed) =>
  metadata.annotations?.[GROUP_KEY] !== undefined || (spec?.taints ?? []).some(({ key }) => key === STARTUP_TAINT);

/**
 * In the order of removal:
 * 1. The pods and their rights, so that nothing writes again what is removed below.
 * 2. The policies, once the roles that they narrow are gone.
 * 3. The records, before the Nodes' annotations: an agent that is still running would move to the default record.
 */
const KINDS: readonly Kind[] = [
  printed("Deployment", APPS),
  printed("DaemonSet", APPS),
  ...["ClusterRoleBinding", "RoleBinding", "ClusterRole", "Role"].map((kind) => printed(kind, RBAC)),
  printed("ServiceAccount", CORE),
  printed("ResourceQuota", CORE),
  printed("ValidatingAdmissionPolicyBinding", POLICY),
  printed("ValidatingAdmissionPolicy", POLICY, "validatingadmissionpolicies"),
  {
    ...{ kind: "Pod", api: CORE, plural: "pods" },
    query: { labelSelector: TEST_POD_LABEL, fieldSelector: `metadata.namespace=${TEST_NAMESPACE}` },
  },
  // Any other namespace that `install` printed may hold things that are not ours.
  { kind: "Namespace", api: CORE, plural: "namespaces", query: { ...BY_APP_LABEL, ...named(TEST_NAMESPACE) } },
  { kind: "ConfigMap", api: CORE, plural: "configmaps", query: { labelSelector: KIND_LABEL } },
  { kind: "Lease", api: LEASES, plural: "leases", query: { labelSelector: RECORD_LABEL } },
  { kind: "Lease", api: LEASES, plural: "leases", query: named(CONTROLLER_LEASE) },
  { kind: "Event", api: CORE, plural: "events", query: { fieldSelector: "source=hashroll-controller" } },
  { kind: "Node", api: CORE, plural: "nodes", query: {}, isOurs: isMarked },
];

async function listOf(client: KubeClient, { kind, api, plural, query, isOurs }: Kind): Promise<Installed[]> {
  const map = (object: Listed): Installed[] => {
    const { name, namespace, deletionTimestamp } = object.metadata;
    return deletionTimestamp === undefined && (isOurs?.(object) ?? true) ? [{ kind, namespace, name }] : [];
  };
  const listing = client.list({ path: `${api}/${plural}`, query, map });
  const listed = await (api === POLICY ? listing.catch(ifNoPolicy) : listing);
  return listed?.items.flat() ?? [];
}

function pathOf({ api, plural }: Kind, { namespace, name }: Installed): string {
  return `${api}${namespace === undefined ? "" : `/namespaces/${namespace}`}/${plural}/${encodeURIComponent(name)}`;
}

async function removeOne(client: KubeClient, kind: Kind, object: Installed, dryRun?: "All"): Promise<void> {
  const request = { path: pathOf(kind, object), query: { dryRun } };
  try {
    if (kind.kind !== "Node") {
      await client.request({ ...request, method: "DELETE" });
      return;
    }
    await client.request({ ...request, method: "PATCH", body: { metadata: { annotations: { [GROUP_KEY]: null } } } });
    if (!dryRun) await liftStartupTaint(client, object.name);
  } catch (error) {
    // The next pass finds whatever is still there.
    if (!hasCode(error, "not-found", "conflict", "unknown-outcome")) throw error;
  }
}

/** Lists it all, and tries one removal of each kind as a dry run, so that a missing right shows before any change. */
export async function findInstalled(client: KubeClient): Promise<Installed[]> {
  const found: Installed[][] = [];
  for (const kind of KINDS) {
    const objects = await listOf(client, kind);
    // The policy lets a record go only once it is retired, so one of hashroll's other ConfigMaps stands in for it.
    const sample = objects.find(({ name }) => kind.kind !== "ConfigMap" || name.startsWith(OWN_PREFIX));
    if (sample) await removeOne(client, kind, sample, "All");
    found.push(objects);
  }
  return found.flat();
}

/** Goes over the kinds until it finds nothing, since a write may be under way as its writer's rights are removed. */
export async function removeInstalled(client: KubeClient, signal: AbortSignal | undefined): Promise<Installed[]> {
  const removed = new Map<string, Installed>();
  for (let pass = 1; ; pass++) {
    const names: string[] = [];
    for (const kind of KINDS) {
      await forEachLimited(await listOf(client, kind), PARALLEL_REQUESTS, async (object) => {
        if (signal?.aborted)
          throw unavailable("interrupted", "Interrupted.", { next: "Run the same command to go on." });
        await removeOne(client, kind, object);
        removed.set(pathOf(kind, object), object);
        names.push(`${object.kind} ${object.name}`);
      });
    }
    if (names.length === 0) return [...removed.values()];
    if (pass < MAX_PASSES) continue;
    throw unavailable("still-written", `Something keeps writing ${listSome(names)}.`, {
      next: "Stop any agent or controller that has credentials of its own, and any sync from Git. Then run this again.",
    });
  }
}

/** Kubernetes empties a deleted namespace before it removes it. Until then, installing again would fail halfway. */
export async function isTestNamespaceGoing(client: KubeClient): Promise<boolean> {
  const map = ({ metadata }: Listed) => metadata.deletionTimestamp !== undefined;
  const { items } = await client.list({ path: `${CORE}/namespaces`, query: named(TEST_NAMESPACE), map });
  return items.includes(true);
}

export async function awaitTestNamespace(client: KubeClient, clock: Clock, signal?: AbortSignal): Promise<void> {
  const endMs = clock.elapsedMs() + NAMESPACE_WAIT_MS;
  while (!signal?.aborted && clock.elapsedMs() < endMs && (await isTestNamespaceGoing(client)))
    await clock.sleep(NAMESPACE_POLL_MS, signal);
}

/** The namespaces that `install` printed, which are left in place. */
export async function keptNamespaces(client: KubeClient): Promise<string[]> {
  const all = await listOf(client, { kind: "Namespace", api: CORE, plural: "namespaces", query: BY_APP_LABEL });
  return all.map(({ name }) => name).filter((name) => name !== TEST_NAMESPACE);
}
