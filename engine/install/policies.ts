// The two ValidatingAdmissionPolicies.
import { AGENT_RULES } from "./agent-rules.js";
import { confinedAs, type Rules } from "./cel.js";
import { namespacesOf, type Layout } from "./layout.js";
import { metadataOf, type KubeObject } from "./object.js";
import { RECORD_RULES } from "./record-rules.js";

export const POLICY_GROUP = "admissionregistration.k8s.io";
export const POLICY_NAMES = ["hashroll-agents", "hashroll-records"] as const;

/** A binding for each namespace, so that a role left behind by an earlier install keeps its binding too. */
export const bindingName = (policy: string, namespace: string) => `${policy}.${namespace}`;

/** A binding for every policy in every namespace that has records. */
export const bindings = (layout: Layout) =>
  namespacesOf(layout.records).flatMap((namespace) => POLICY_NAMES.map((name) => binding(name, namespace)));

const on = (group: string, resource: string, ...operations: string[]) => ({
  apiGroups: [group],
  apiVersions: ["v1"],
  operations,
  resources: [resource],
});

/** Their Leases are the control plane's own leader election, which must not wait for an authorizer on our account. */
const CONTROL_PLANE = "['system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler']";

function policy(name: string, resourceRules: readonly object[], rules: Rules, only?: string): KubeObject {
  return {
    apiVersion: `${POLICY_GROUP}/v1`,
    kind: "ValidatingAdmissionPolicy",
    metadata: metadataOf(name),
    spec: {
      failurePolicy: "Fail",
      matchConstraints: { resourceRules },
      matchConditions: only && [{ name: "confined", expression: only }],
      variables: Object.entries(rules.variables).map(([name, expression]) => ({ name, expression })),
      validations: rules.validations.map(([expression, message]) => ({ expression, message, reason: "Forbidden" })),
    },
  };
}

function binding(policyName: string, namespace: string): KubeObject {
  return {
    apiVersion: `${POLICY_GROUP}/v1`,
    kind: "ValidatingAdmissionPolicyBinding",
    metadata: metadataOf(bindingName(policyName, namespace)),
    spec: {
      policyName,
      validationActions: ["Deny"],
      matchResources: { namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } } },
    },
  };
}

export function policies(layout: Layout): KubeObject[] {
  const [agents, records] = POLICY_NAMES;
  const nodes = on("", "nodes", "UPDATE");
  const leases = on("coordination.k8s.io", "leases", "CREATE", "UPDATE");
  const isAgent = `!(request.userInfo.username in ${CONTROL_PLANE}) &&\n${confinedAs("agent")}`;
  return [
    policy(agents, [leases, nodes], AGENT_RULES, isAgent),
    policy(records, [on("", "configmaps", "CREATE", "UPDATE", "DELETE"), nodes], RECORD_RULES),
    ...bindings(layout),
  ];
}
