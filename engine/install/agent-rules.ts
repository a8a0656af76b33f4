// An agent writes its own node's report and lifts its own startup taint, and nothing else.
import { STARTUP_TAINT } from "../adapters/kubernetes/startup-taint.js";
import { keptBut, kept, NODE_METADATA_KEPT, type Rules } from "./cel.js";

/** An agent on a host, with a certificate or a static token, is the user of this name followed by its node's. */
const HOST_USER_PREFIX = "hashroll:agent:";
/** Beyond this, a node's name does not fit in its report's, and a digest stands for it. */
const LONGEST_PLAIN_NODE = 214;

const taints = (object: string) => `dyn(${object}).spec.?taints.orValue([])`;

export const AGENT_RULES: Rules = {
  variables: {
    node: `request.userInfo.username.startsWith('${HOST_USER_PREFIX}')
? request.userInfo.username.substring(${HOST_USER_PREFIX.length})
: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')`,
    isLease: "request.resource.resource == 'leases'",
  },
  validations: [
    [
      "variables.node != ''",
      `These credentials name no node. An agent needs a token bound to its pod or Node, or the user name ${HOST_USER_PREFIX}NODE.`,
    ],
    [
      `!variables.isLease || (
  object.metadata.name.matches(r'^hashroll\\.[0-9a-f]{16}\\.') &&
  (object.metadata.name.substring(26) == variables.node || size(variables.node) > ${LONGEST_PLAIN_NODE}) &&
  [object, oldObject].all(lease, lease == null || dyn(lease).?spec.?holderIdentity.orValue('') == variables.node) &&
  dyn(object).metadata.?ownerReferences.orValue([]).all(owner, owner.kind == 'Node' && owner.name == variables.node))`,
      "An agent may write only the report of its own node.",
    ],
    [
      `variables.isLease || (
  object.metadata.name == variables.node &&
  ${[...NODE_METADATA_KEPT, kept("metadata.annotations")].join(" &&\n  ")} &&
  ${keptBut("spec", "taints").replaceAll("\n", "\n  ")} &&
  ${taints("object")} == ${taints("oldObject")}.filter(taint, taint.key != '${STARTUP_TAINT}'))`,
      "An agent may change nothing of a Node but to lift the startup taint from its own.",
    ],
  ],
};
