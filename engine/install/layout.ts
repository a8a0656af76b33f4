// What an installation consists of, worked out from its options.
import { OWN_PREFIX } from "../record/configmap.js";
import { quote } from "../base/text.js";
import { badInput } from "../base/errors.js";
import { DEFAULT_RECORD, isNamespaceName, isRecordName, sameRef } from "../fleet/group.js";
import { CONTROL_PLANE_LABEL } from "../fleet/node.js";
import { requireImage } from "../fleet/pod.js";
import { isLabelKey } from "../fleet/selector.js";
import { parseDistribution } from "../presets/kubelet/distributions.js";
import type { DistributionName, PresetName } from "../presets/names.js";
import { parsePresetName } from "../presets/registry.js";
import { formatRef, type Ref } from "../record/record.js";
import { VERSION } from "../base/version.js";
import { secretsOf, type Secrets } from "./secrets.js";

export interface InstallOptions {
  /** Where the pods run, and where a record is whose namespace is not given. Default: kube-system. */
  readonly namespace?: string | undefined;
  /** The record that mount agents read. Default: kubelet-default. */
  readonly name?: string | undefined;
  /** Your build of the image. None is published. */
  readonly image?: string | undefined;
  /** How agents run: pods that read the API (default), pods that read a volume, or services on the hosts. */
  readonly agents?: "api" | "mount" | "host" | undefined;
  /** Where the kubelet reads drop-ins, and what restarts it. Default: kubeadm. */
  readonly distribution?: DistributionName | undefined;
  /** More records, as `name` or `namespace/name`, which every agent may read. */
  readonly records?: readonly string[] | undefined;
  /** Records that only the agents of Nodes with a label may read: `record[:label[=value]]`. */
  readonly privateGroups?: readonly string[] | undefined;
  /** Name no records in the roles. Agents may then get every ConfigMap of the namespaces of the shared records. */
  readonly anyRecord?: boolean | undefined;
  /** Each agent lifts the taint hashroll.io/unconfigured from its own Node. */
  readonly startupTaint?: boolean | undefined;
  /** Presets whose files the agents' pods also manage, beside the kubelet's. */
  readonly roots?: readonly string[] | undefined;
  /** Fields that can hand over a node, and that the agents accept all the same. */
  readonly allowFields?: readonly string[] | undefined;
  /** The address for the controller's gates. */
  readonly prometheus?: string | undefined;
  /** A Secret beside the controller with a bearer token for it: `name[:key]`. The key is "token" by default. */
  readonly prometheusTokenSecret?: string | undefined;
  /** Or the path of a token that the controller's pod has anyway. */
  readonly prometheusTokenFile?: string | undefined;
  /** A Secret beside the controller with the webhook's URL: `name[:key]`. The key is "url" by default. */
  readonly webhookSecret?: string | undefined;
  /** What the webhook is told that this cluster is called. */
  readonly clusterName?: string | undefined;
  /** The controller's image for test pods. By default it uses one that each node has already. */
  readonly testImage?: string | undefined;
  /** False leaves the controller out. */
  readonly controller?: boolean | undefined;
  /** Groups of users. Default: hashroll:operators and hashroll:viewers. */
  readonly operators?: readonly string[] | undefined;
  readonly viewers?: readonly string[] | undefined;
}

export interface NodeLabel {
  readonly key: string;
  readonly value: string | undefined;
}

/** Agents that share one identity. */
export interface Pool {
  /** Of its service account, its roles and its DaemonSet. */
  readonly name: string;
  /** The group of users that its agents on hosts belong to. */
  readonly hostGroup: string;
  /** The record that it mounts; for a private pool, the one that no other may read. */
  readonly record: Ref;
  readonly reads: readonly Ref[];
  /** Its Nodes. Undefined for the shared pool, which has all the others. */
  readonly label: NodeLabel | undefined;
}

/** The options, checked and with their defaults. */
export interface Layout extends Pick<
  InstallOptions,
  "anyRecord" | "startupTaint" | "allowFields" | "prometheus" | "prometheusTokenFile" | "testImage" | "clusterName"
> {
  readonly distribution: DistributionName;
  readonly secrets: Secrets;
  readonly roots: readonly PresetName[];
  readonly namespace: string;
  readonly image: string;
  readonly agents: "api" | "mount" | "host";
  readonly records: readonly Ref[];
  readonly pools: readonly Pool[];
  readonly operators: readonly string[];
  readonly viewers: readonly string[];
}

const AGENT_NAME = "hashroll-agent";
export const PLACEHOLDER_IMAGE = `hashroll:${VERSION}`;
const PRIVATE_LABEL = "node-restriction.kubernetes.io/hashroll";
/** NodeRestriction keeps a kubelet from giving its own Node these labels, and so from drawing the pod to itself. */
const PROTECTED_LABEL = /^(?:(?:[^/]+\.)?node-restriction|node-role)\.kubernetes\.io\//;
const HELP = { next: "rollout install --help" };

export const namespacesOf = (refs: readonly Ref[]) => [...new Set(refs.map(({ namespace }) => namespace))];
const distinct = (refs: readonly Ref[]) => [...new Map(refs.map((ref) => [formatRef(ref), ref])).values()];

function parseRef(text: string, home: string): Ref {
  const [, namespace = home, name = ""] = /^(?:([^/]*)\/)?(.*)$/s.exec(text.trim()) ?? [];
  if (isNamespaceName(namespace) && isRecordName(name) && !name.startsWith(OWN_PREFIX)) return { namespace, name };
  const rule = `write name or namespace/name in lower case, not beginning with "${OWN_PREFIX}"`;
  throw badInput("bad-name", `${quote(text)} cannot name a record: ${rule}.`, HELP);
}

function privatePool(text: string, home: string, shared: readonly Ref[]): Pool {
  const [, reference = "", key, value] = /^([^:]*)(?::([^=]*)(?:=(.*))?)?$/s.exec(text.trim()) ?? [];
  const record = parseRef(reference, home);
  const name = `${AGENT_NAME}-${record.name}`;
  const refuse = (why: string) => badInput("bad-private-group", `The private group ${quote(text)} ${why}.`, HELP);
  if (!isNamespaceName(name)) throw refuse(`needs a name of at most ${62 - AGENT_NAME.length} characters and no dot`);
  if (shared.some((ref) => sameRef(ref, record))) throw refuse("is also a record that every agent reads");
  if (key !== undefined && (!isLabelKey(key) || (value && (value.includes("/") || !isLabelKey(value)))))
    throw refuse("does not end in a label, as in gpu:node-restriction.kubernetes.io/pool=gpu");
  if (key !== undefined && !PROTECTED_LABEL.test(key))
    throw refuse("needs a label that no kubelet can give itself: one under node-restriction.kubernetes.io/");
  const usual =
    record.name === "control-plane"
      ? { key: CONTROL_PLANE_LABEL, value: undefined }
      : { key: PRIVATE_LABEL, value: record.name };
  const label = key === undefined ? usual : { key, value };
  // It reads the shared records too: its Nodes follow one of them until they are assigned.
  return { name, hostGroup: `hashroll:agents:${record.name}`, record, reads: [...shared, record], label };
}

function requireSeparate(pools: readonly Pool[], options: InstallOptions, home: string): void {
  for (const pool of pools.filter(({ label }) => label)) {
    const { record, label } = pool;
    const others = pools.filter((other) => other !== pool);
    const refuse = (why: string, next = HELP.next) =>
      badInput("bad-private-group", `The private group ${formatRef(record)} ${why}.`, { next });
    const sameNodes = (other: NodeLabel | undefined) =>
      other?.key === label?.key && [undefined, other?.value].includes(label?.value);
    if (others.some((other) => other.name === pool.name || sameNodes(other.label)))
      throw refuse("shares its name or its Nodes with another");
    if (options.agents === "mount" && record.namespace !== home)
      throw refuse(`must be in namespace ${home}, where the pods that mount it run`);
    const exposed = others.some((other) => namespacesOf(other.reads).includes(record.namespace));
    if (options.anyRecord && options.agents !== "mount" && exposed) {
      throw refuse(
        `would not be private: --any-record lets other agents read all of namespace ${record.namespace}`,
        `Give it a namespace of its own: --private hashroll-${record.name}/${record.name}`,
      );
    }
  }
}

function groupsOf(given: readonly string[] | undefined, usual: string): readonly string[] {
  if (given?.some((group) => group.trim() === "")) throw badInput("usage", "A group of users needs a name.", HELP);
  return given?.length ? given.map((group) => group.trim()) : [usual];
}

function rootsOf(given: readonly string[] = []): PresetName[] {
  const names = given.flatMap((list) => list.split(",")).map((name) => parsePresetName(name.trim(), "A root"));
  return [...new Set(names)].filter((name) => name !== "kubelet");
}

export function layoutOf(options: InstallOptions): Layout {
  const { namespace = DEFAULT_RECORD.namespace, agents = "api", image = PLACEHOLDER_IMAGE } = options;
  requireImage(image, HELP);
  requireImage(options.testImage, HELP);
  const record = parseRef(`${namespace}/${options.name ?? DEFAULT_RECORD.name}`, namespace);
  // An agent that follows its Node must be able to read the record of a Node that names none.
  const implied = agents === "mount" ? [record] : [DEFAULT_RECORD, record];
  const shared = distinct([...implied, ...(options.records ?? []).map((text) => parseRef(text, namespace))]);
  const pools = [
    { name: AGENT_NAME, hostGroup: "hashroll:agents", record, reads: shared, label: undefined },
    ...(options.privateGroups ?? []).map((text) => privatePool(text, namespace, shared)),
  ];
  requireSeparate(pools, options, namespace);
  return {
    ...options,
    namespace,
    image,
    agents,
    distribution: parseDistribution(options.distribution ?? "kubeadm"),
    secrets: secretsOf(options),
    roots: rootsOf(options.roots),
    records: distinct(pools.flatMap(({ reads }) => reads)),
    pools,
    operators: groupsOf(options.operators, "hashroll:operators"),
    viewers: groupsOf(options.viewers, "hashroll:viewers"),
  };
}
