// Who may do what. RBAC cannot match part of a name or limit a create, so policies.ts narrows these further.
import { CONTROLLER_LEASE } from "../record/configmap.js";
import type { Ref } from "../record/record.js";
import { TEST_NAMESPACE } from "../store/store.js";
import { MARKS, type Mark } from "./cel.js";
import { namespacesOf, type Layout, type Pool } from "./layout.js";
import { metadataOf, type KubeObject } from "./object.js";
import { bindings, POLICY_GROUP, POLICY_NAMES } from "./policies.js";

interface Rule {
  readonly apiGroups: readonly string[];
  readonly resources: readonly string[];
  readonly resourceNames?: readonly string[] | undefined;
  readonly verbs: readonly string[];
}

interface Identity {
  readonly name: string;
  readonly subjects: readonly object[];
  readonly cluster: readonly Rule[];
  readonly namespaced: readonly (readonly [namespace: string, rules: readonly Rule[]])[];
}

export const CONTROLLER_NAME = "hashroll-controller";
const RBAC = "rbac.authorization.k8s.io";
const READ = ["get", "list", "watch"];

const rule =
  (group: string, resource: string) =>
  (verbs: readonly string[], resourceNames?: readonly string[]): Rule => ({
    apiGroups: [group],
    resources: [resource],
    resourceNames,
    verbs,
  });
const configMaps = rule("", "configmaps");
const nodes = rule("", "nodes");
const pods = rule("", "pods");
const leases = rule("coordination.k8s.io", "leases");
const mark = ({ group, resource, verb }: Mark, names?: readonly string[]) => rule(group, resource)([verb], names);

const namesIn = (namespace: string, refs: readonly Ref[]) =>
  refs.filter((ref) => ref.namespace === namespace).map(({ name }) => name);
const group = (name: string) => ({ apiGroup: RBAC, kind: "Group", name });
const account = (name: string, namespace: string) => ({ kind: "ServiceAccount", name, namespace });
const HEARTBEATS = ["kube-node-lease", [leases(["list", "watch"])]] as const;
/** For the workload gate, which never asks for one pod by name. */
const JUDGING = pods(["list", "watch"]);
/** The policy holds the patch to the drain's mark and its cordon. An eviction, unlike a delete, honours budgets. */
const DRAINING = [nodes(["patch"]), mark(MARKS.writer), rule("", "pods/eviction")(["create"])];

/** For test pods. Their events tell of a sandbox that cannot be made. */
const TESTING = [
  TEST_NAMESPACE,
  [pods(["create", "delete"]), rule("", "pods/log")(["get"]), rule("", "events")(["list"])],
] as const;

function agent(layout: Layout, pool: Pool): Identity {
  const mounted = layout.agents === "mount";
  const reading = (namespace: string) => [
    configMaps(READ, layout.anyRecord ? undefined : namesIn(namespace, pool.reads)),
  ];
  return {
    name: pool.name,
    subjects: [account(pool.name, layout.namespace), group(pool.hostGroup)],
    cluster: [
      nodes(mounted ? ["get"] : READ),
      // Not nodes/proxy, which would let it run commands in every pod.
      rule("", "nodes/configz")(["get"]),
      ...(layout.startupTaint ? [nodes(["patch"]), mark(MARKS.agent)] : []),
    ],
    namespaced: namespacesOf(mounted ? [pool.record] : pool.reads).map((namespace) => [
      namespace,
      [...(mounted ? [] : reading(namespace)), leases(["create", "patch"]), mark(MARKS.agent)],
    ]),
  };
}

/** In each namespace that has records. Past revisions are found by label and named by content, so no rule can name them. */
function inRecordNamespaces(layout: Layout, writes: readonly string[]): Identity["namespaced"] {
  return namespacesOf(layout.records).map((namespace) => {
    const names = layout.anyRecord ? undefined : namesIn(namespace, layout.records);
    const writing = writes.length > 0 ? [mark(MARKS.writer), mark(MARKS.record, names)] : [];
    return [namespace, [configMaps([...READ, ...writes]), leases(READ), ...writing]];
  });
}

function people(layout: Layout): Identity[] {
  const bindingNames = bindings(layout).map(({ metadata }) => metadata.name);
  return [
    {
      name: "hashroll-operator",
      subjects: layout.operators.map(group),
      cluster: [
        nodes(READ),
        JUDGING,
        ...DRAINING,
        rule(POLICY_GROUP, "validatingadmissionpolicies")(["get"], POLICY_NAMES),
        rule(POLICY_GROUP, "validatingadmissionpolicybindings")(["get"], bindingNames),
      ],
      namespaced: [...inRecordNamespaces(layout, ["create", "update", "patch", "delete"]), HEARTBEATS, TESTING],
    },
    {
      name: "hashroll-viewer",
      subjects: layout.viewers.map(group),
      cluster: [nodes(READ)],
      namespaced: [...inRecordNamespaces(layout, []), HEARTBEATS],
    },
  ];
}

function controller(layout: Layout): Identity {
  return {
    name: CONTROLLER_NAME,
    subjects: [account(CONTROLLER_NAME, layout.namespace)],
    cluster: [nodes(["list", "watch"]), JUDGING, ...DRAINING, mark(MARKS.drainer)],
    namespaced: [
      ...inRecordNamespaces(layout, ["create", "update", "delete"]),
      ...namespacesOf(layout.records).map((namespace) => [namespace, [rule("", "events")(["create"])]] as const),
      [layout.namespace, [leases(["create"]), leases(["get", "update"], [CONTROLLER_LEASE])]],
      HEARTBEATS,
      TESTING,
    ],
  };
}

function objectsOf({ name, subjects, cluster, namespaced }: Identity): KubeObject[] {
  const grant = (kind: string, rules: readonly Rule[], namespace?: string) => {
    const head = { apiVersion: `${RBAC}/v1`, kind, metadata: metadataOf(name, namespace) };
    return [
      { ...head, rules },
      { ...head, kind: `${kind}Binding`, roleRef: { apiGroup: RBAC, kind, name }, subjects },
    ];
  };
  const roles = new Map<string, Rule[]>();
  for (const [namespace, rules] of namespaced) roles.set(namespace, [...(roles.get(namespace) ?? []), ...rules]);
  return [
    ...grant("ClusterRole", cluster),
    ...[...roles].flatMap(([namespace, rules]) => grant("Role", rules, namespace)),
  ];
}

export const agentRoles = (layout: Layout) => layout.pools.flatMap((pool) => objectsOf(agent(layout, pool)));
export const controllerRoles = (layout: Layout) => objectsOf(controller(layout));
export const peopleRoles = (layout: Layout) => people(layout).flatMap(objectsOf);
