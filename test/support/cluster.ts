import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startControlPlane, type ControlPlaneOptions } from "./control-plane.js";
import { nodeObject, type NodeSpec } from "./node-objects.js";
import { runProcess, tempDir, until } from "./processes.js";
import { tool } from "./tools.js";
import { forEachLimited } from "../../engine/base/parallel.js";

const RBAC = "rbac.authorization.k8s.io";
const PARALLEL_WRITES = 16;
const TOKEN_LIFETIME_SECONDS = 3_600;

export interface Rule {
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
  nonResourceURLs?: string[];
  verbs: string[];
}

export interface AccountOptions {
  /** Granted in the account's namespace. */
  rules?: Rule[];
  clusterRules?: Rule[];
  /** Binds the token to this Node, which must exist. */
  node?: string;
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/** A real control plane on loopback. It has no controllers: nothing collects garbage or marks a Node NotReady. */
export async function startCluster(options: ControlPlaneOptions = {}) {
  const plane = await startControlPlane(options);
  const kubectlCache = tempDir("kubectl");
  let grants = 0;

  /** Writes a kubeconfig whose context is called "test", and returns its path. `user` adds fields to its user. */
  function kubeconfigFor(token: string, { server = plane.url, user = {} }: { server?: string; user?: object } = {}) {
    const path = join(tempDir("kubeconfig"), "config");
    const config = {
      apiVersion: "v1",
      kind: "Config",
      "current-context": "test",
      clusters: [{ name: "test", cluster: { server, "certificate-authority-data": btoa(plane.ca) } }],
      users: [{ name: "test", user: { token, ...user } }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    };
    writeFileSync(path, JSON.stringify(config, null, 2), { mode: 0o600 });
    return path;
  }
  const kubeconfig = kubeconfigFor(plane.token);

  /** POSTs as the admin and returns the object; throws on a refusal other than those in `tolerated`. */
  async function create(path: string, object: object, tolerated: number[] = []) {
    const { status, body } = await plane.request("POST", path, object);
    if (status >= 300 && !tolerated.includes(status)) throw new Error(`POST ${path}: ${status} ${body.message}`);
    return body;
  }

  async function grant(kind: "Role" | "ClusterRole", namespace: string, account: string, rules: Rule[]) {
    const scope = kind === "Role" ? namespace : undefined;
    const path = `/apis/${RBAC}/v1/${scope ? `namespaces/${scope}/` : ""}${kind.toLowerCase()}`;
    const metadata = { name: `test-${account}-${++grants}` };
    await create(`${path}s`, { metadata, rules });
    await create(`${path}bindings`, {
      metadata,
      roleRef: { apiGroup: RBAC, kind, name: metadata.name },
      subjects: [{ kind: "ServiceAccount", namespace, name: account }],
    });

    // The authorizer learns of a binding a moment after it is stored.
    const [{ verbs, apiGroups, resources, resourceNames, nonResourceURLs }] = rules as [Rule];
    const [resource, subresource] = resources?.[0]?.split("/") ?? [];
    const target = { namespace: scope, group: apiGroups?.[0], resource, subresource, name: resourceNames?.[0] };
    const spec = {
      user: `system:serviceaccount:${namespace}:${account}`,
      ...(nonResourceURLs
        ? { nonResourceAttributes: { verb: verbs[0], path: nonResourceURLs[0] } }
        : { resourceAttributes: { verb: verbs[0], ...target } }),
    };
    const review = () => create("/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec });
    await until(async () => (await review()).status.allowed, `${kind} ${metadata.name} to take effect`);
  }

  return {
    ...plane,
    /** The path of the admin's. */
    kubeconfig,
    kubeconfigFor,
    create,

    /** Resolves to `{ code, stdout, stderr }` whatever the exit code. */
    kubectl(
      args: readonly string[],
      { input, kubeconfig: path = kubeconfig }: { input?: string; kubeconfig?: string } = {},
    ) {
      return runProcess(tool("kubectl"), args, { input, env: { KUBECONFIG: path, KUBECACHEDIR: kubectlCache } });
    },

    /** `images: true` gives each Node the size of a real one, about 6 kB; a number gives it that many images. */
    async createNodes(nodes: readonly NodeSpec[], { images = false }: { images?: boolean | number } = {}) {
      const count = images === true ? 27 : Number(images);
      await forEachLimited(nodes, PARALLEL_WRITES, (node) => create("/api/v1/nodes", nodeObject(node, count)));
    },

    /** A token for the account, which is created, with its namespace, if need be. Rights add up over calls. */
    async serviceAccount(namespace: string, name: string, { rules, clusterRules, node }: AccountOptions = {}) {
      const accounts = `/api/v1/namespaces/${namespace}/serviceaccounts`;
      await create("/api/v1/namespaces", { metadata: { name: namespace } }, [409]);
      await create(accounts, { metadata: { name } }, [409]);
      if (rules?.length) await grant("Role", namespace, name, rules);
      if (clusterRules?.length) await grant("ClusterRole", namespace, name, clusterRules);
      const boundObjectRef = node && { apiVersion: "v1", kind: "Node", name: node };
      const spec = { expirationSeconds: TOKEN_LIFETIME_SECONDS, boundObjectRef };
      const token: string = (await create(`${accounts}/${name}/token`, { spec })).status.token;
      return { token, kubeconfig: kubeconfigFor(token) };
    },
  };
}
