// `doctor`: the checks that only a cluster can answer, and then those of any store.
import { CONTROLLER_LEASE } from "../record/configmap.js";
import { decodeRecord } from "../record/codec.js";
import { hasCode } from "../base/errors.js";
import { listSome } from "../base/text.js";
import type { FleetNode } from "../fleet/node.js";
import { needsDrain } from "../record/disruption.js";
import { formatRef } from "../record/record.js";
import { isMoving } from "../record/state.js";
import { readableStrategy } from "../record/strategy.js";
import { WORKLOAD } from "../record/strategy-schema.js";
import { NOT_CHECKED, wentUnchecked } from "../gates/workload/unchecked.js";
import { bindingName, POLICY_GROUP, POLICY_NAMES } from "../install/policies.js";
import { attempt, checkup, REINSTALL, sound, unsound, type Check } from "../operations/checkup.js";
import { MANAGED_SYSTEMS } from "../presets/systems.js";
import { TEST_NAMESPACE } from "../store/store.js";
import type { Target } from "../store/target.js";
import { clientOf } from "./connect.js";
import type { KubeClient } from "../adapters/kubernetes/client.js";
import { heartbeatOf, leasesPath, type Lease } from "../adapters/kubernetes/leases.js";
import { ifNoPolicy, ifNotFound } from "../adapters/kubernetes/nodes.js";

const needs = (verbs: string, group: string, resource: string, namespace?: string) =>
  verbs.split(" ").map((verb) => ({ verb, group, resource, namespace }));

/** Those of these rights that the user lacks, in words. */
async function lackingOf(
  client: KubeClient,
  all: (ReturnType<typeof needs>[number] & { subresource?: string })[],
): Promise<string[]> {
  const path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
  const review = (resourceAttributes: object) =>
    client.request<{ status: { allowed: boolean } }>({ method: "POST", path, body: { spec: { resourceAttributes } } });
  const answers = await Promise.all(all.map(review));
  return all
    .filter((_, index) => !answers[index]?.status.allowed)
    .map(
      ({ verb, resource, subresource, namespace: where }) =>
        `${verb} ${resource}${subresource ? `/${subresource}` : ""}${where ? ` in ${where}` : ""}`,
    );
}

async function rights(client: KubeClient, { ref: { namespace } }: Target): Promise<Check[]> {
  const lacking = await lackingOf(client, [
    ...needs("get list watch create update delete", "", "configmaps", namespace),
    ...needs("get list watch", "coordination.k8s.io", "leases", namespace),
    ...needs("list watch", "coordination.k8s.io", "leases", "kube-node-lease"),
    ...needs("list watch", "", "nodes"),
  ]);
  if (lacking.length === 0) return [sound("rights", "You may run rollouts here.")];
  const fix =
    "Have an administrator add you to hashroll:operators, or install again with your group: rollout install --operators GROUP";
  return [unsound("rights", `You may not ${lacking.join(", ")}.`, fix)];
}

/** A rollout goes on without pods unless its strategy requires them, so only then is their lack a fault. */
async function pods(client: KubeClient, { store, ref }: Target): Promise<Check[]> {
  const { record } = decodeRecord((await store.get(ref)) ?? {});
  const spec = record && readableStrategy(record)?.spec;
  if (spec?.workload === false) return [sound("pods", `The strategy has "workload: false": ${NOT_CHECKED}.`)];
  const lacking = await lackingOf(client, needs("list watch", "", "pods"));
  if (lacking.length === 0) {
    const lastDriver = record && wentUnchecked(record) ? ` The last driver could not: ${NOT_CHECKED}.` : "";
    return [sound("pods", `You may read pods, so your rollouts are judged by them.${lastDriver}`)];
  }
  const why = `You may not ${lacking.join(", ")}`;
  return spec?.require?.includes(WORKLOAD)
    ? [unsound("pods", `${why}, and the strategy requires the workload gate.`, REINSTALL)]
    : [sound("pods", `${why}, so your rollouts go on with ${NOT_CHECKED}. ${REINSTALL}`)];
}

/** A change to a preset's root pauses without these rights. Other records do without them. */
async function testPods(client: KubeClient, { store, ref }: Target): Promise<Check[]> {
  const { record } = decodeRecord((await store.get(ref)) ?? {});
  if (record && readableStrategy(record)?.spec.workload === false) return [];
  const logs = needs("get", "", "pods", TEST_NAMESPACE).map((right) => ({ ...right, subresource: "log" }));
  const making = [
    ...needs("create delete list", "", "pods", TEST_NAMESPACE),
    ...needs("list", "", "events", TEST_NAMESPACE),
  ];
  const lacking = await lackingOf(client, [...making, ...logs]);
  if (lacking.length === 0) return [sound("test-pods", "You may run test pods.")];
  const hasPreset = (await store.reports(ref)).some(
    ({ host }) => host?.preset ?? Object.keys(host?.presets ?? {}).length > 0,
  );
  return hasPreset
    ? [unsound("test-pods", `A rollout needs test pods, and you may not ${lacking.join(", ")}.`, REINSTALL)]
    : [];
}

/** The Nodes that a drain for this record holds. The rights check tells of a user who may not list them. */
async function heldByDrains({ store, ref }: Target, listed?: FleetNode[]): Promise<string[]> {
  try {
    const nodes = listed ?? (await store.nodes?.list()) ?? [];
    return nodes
      .filter(({ drain }) => drain?.record === formatRef(ref) && drain.step !== "queued")
      .map(({ name }) => name);
  } catch (error) {
    if (hasCode(error, "forbidden")) return [];
    throw error;
  }
}

/** A drain can outlive the record that asked for it. Only a record that needs drains needs the rights to drain. */
async function drains(client: KubeClient, target: Target, listed?: FleetNode[]): Promise<Check[]> {
  const { record } = decodeRecord((await target.store.get(target.ref)) ?? {});
  const held = record && isMoving(record) ? [] : await heldByDrains(target, listed);
  if (held.length > 0) {
    const fix = record
      ? "Unless a driver is still at work: rollout run, or rollout rollback"
      : "rollout restore && rollout rollback";
    return [unsound("drains", `Still cordoned, or kept from autoscalers: ${listSome(held)}.`, fix)];
  }
  if (!record || !needsDrain(record)) return [];
  const evicting = needs("create", "", "pods").map((right) => ({ ...right, subresource: "eviction" }));
  const lacking = await lackingOf(client, [...needs("patch", "", "nodes"), ...needs("list", "", "pods"), ...evicting]);
  if (lacking.length > 0)
    return [unsound("drains", `The change needs drains, and you may not ${lacking.join(", ")}.`, REINSTALL)];
  return [sound("drains", "You may drain nodes.")];
}

async function policies(client: KubeClient, { ref }: Target): Promise<Check[]> {
  type Policy = { spec: { validationActions?: string[] } };
  const get = (path: string) =>
    client.request<Policy>({ method: "GET", path: `/apis/${POLICY_GROUP}/v1/${path}` }).catch(ifNoPolicy);
  const missing: string[] = [];
  for (const name of POLICY_NAMES) {
    const binding = await get(`validatingadmissionpolicybindings/${bindingName(name, ref.namespace)}`);
    const denies = binding?.spec.validationActions?.includes("Deny");
    if (!denies || !(await get(`validatingadmissionpolicies/${name}`))) missing.push(name);
  }
  if (missing.length === 0) return [sound("policies", `Both admission policies guard ${ref.namespace}.`)];
  return [unsound("policies", `Not enforced in ${ref.namespace}: ${missing.join(", ")}.`, REINSTALL)];
}

/** The controller's Lease may be in another namespace, so a missing one counts only if an `--auto` rollout is still at 0%. */
async function controller(client: KubeClient, { store, ref }: Target): Promise<Check[]> {
  const path = `${leasesPath(ref.namespace)}/${CONTROLLER_LEASE}`;
  const lease = await client.request<Lease>({ method: "GET", path }).catch(ifNotFound);
  const beat = lease?.spec?.holderIdentity ? heartbeatOf(lease) : undefined;
  if (beat && store.now() - beat.heardMs < 2 * beat.validMs) return [sound("controller", "A controller is leading.")];
  const { record } = decodeRecord((await store.get(ref)) ?? {});
  if (!record?.meta.auto || !isMoving(record) || (record.cutoff !== 0 && !lease)) return [];
  const message = "The rollout was started with --auto, and no controller is leading.";
  return [unsound("controller", message, `To drive it yourself: rollout run. ${REINSTALL}`)];
}

/** A record may be for another program, so only the agents' own reports can show a fault here. */
async function systems(_: KubeClient, { store }: Target, listed?: FleetNode[]): Promise<Check[]> {
  if (!listed) return [];
  const found = await store.nodes?.systems?.();
  return MANAGED_SYSTEMS.flatMap(({ name, isOn, limit }) => {
    const names = listed
      .filter((node) => isOn(node.labels, found?.get(node.name)?.osImage ?? ""))
      .map((node) => node.name);
    return names.length === 0 ? [] : sound("systems", `${name} is on ${listSome(names)}. ${limit}`);
  });
}

/** Everything that would get in a rollout's way, each with its fix. */
export async function doctor(target: Target): Promise<{ ok: boolean; checks: Check[] }> {
  const client = clientOf(target.store);
  const { checks: ofAnyStore, listed } = await checkup(target);
  const checks: Check[] = [];
  const ofClusters = { rights, pods, "test-pods": testPods, drains, policies, controller, systems };
  for (const [name, check] of Object.entries(ofClusters))
    if (client) checks.push(...(await attempt(name, () => check(client, target, listed))));
  checks.push(...ofAnyStore);
  return { ok: checks.every(({ ok }) => ok), checks };
}
