import { userInfo } from "node:os";
import { OWN_PREFIX } from "../record/configmap.js";
import { quote } from "../base/text.js";
import { badInput } from "../base/errors.js";
import { DEFAULT_RECORD, isNamespaceName, isRecordName } from "../fleet/group.js";
import type { FleetNode } from "../fleet/node.js";
import type { Ref } from "../record/record.js";
import type { Store } from "../store/store.js";
import type { Identity, Target } from "../store/target.js";
import { systemClock } from "../adapters/host/clock.js";
import type { KubeClient } from "../adapters/kubernetes/client.js";
import type { ClientNodeConfig } from "../adapters/kubernetes/client-node.js";
import { userNameOf } from "../adapters/kubernetes/identity.js";

export interface ConnectOptions {
  /** Default: kubelet-default. */
  readonly name?: string | undefined;
  /** Default: kube-system. */
  readonly namespace?: string | undefined;
  /** A directory, in place of a cluster. */
  readonly dir?: string | undefined;
  /** A file, or a `KubeConfig` of `@kubernetes/client-node`. */
  readonly kubeconfig?: string | ClientNodeConfig | undefined;
  readonly context?: string | undefined;
  /** How often a watch on a cluster reads everything again. */
  readonly relistMs?: number | undefined;
  /** Gets each warning of the API server once. Default: it goes to standard error. */
  readonly onWarning?: ((message: string) => void) | undefined;
  readonly fleet?: readonly FleetNode[] | undefined;
  /** Who the history says acted. Default: the user that the cluster sees, or failing that the login name. */
  readonly actor?: string | undefined;
}

export function refOf({ name = DEFAULT_RECORD.name, namespace = DEFAULT_RECORD.namespace }: ConnectOptions): Ref {
  if (!isRecordName(name) || name.startsWith(OWN_PREFIX)) {
    const rule = name.startsWith(OWN_PREFIX)
      ? `names that begin with "${OWN_PREFIX}" are hashroll's own`
      : 'use lower-case letters, digits, "-" and "."';
    throw badInput("bad-name", `${quote(name)} cannot name a record: ${rule}.`);
  }
  if (!isNamespaceName(namespace))
    throw badInput("bad-name", `${quote(namespace)} cannot name a namespace: use lower-case letters, digits and "-".`);
  return { namespace, name };
}

/** Each store is loaded only when it is used. Nothing is sent until the first operation. */
async function openStore(options: ConnectOptions): Promise<Store> {
  if (options.dir !== undefined) {
    if (options.dir === "")
      throw badInput("bad-directory", "The directory is an empty string.", { next: "For this one, pass --dir ." });
    const { DirectoryStore } = await import("../adapters/directory/store.js");
    return new DirectoryStore(options.dir, { anyNamespace: options.namespace === undefined });
  }
  const [{ loadConnection }, { KubeClient }, { KubernetesStore }] = await Promise.all([
    import("../adapters/kubernetes/kubeconfig.js"),
    import("../adapters/kubernetes/client.js"),
    import("../adapters/kubernetes/store.js"),
  ]);
  const client = new KubeClient(await loadConnection(options), { onWarning: options.onWarning });
  return new KubernetesStore(client, { relistMs: options.relistMs });
}

/** The API client behind a store, if it is a cluster's. */
export function clientOf(store: Store): KubeClient | undefined {
  return (store as { client?: KubeClient }).client;
}

function loginName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run as a user that has no name.
    return "unknown";
  }
}

/** The cluster is asked once, at the first write. */
function identityIn(store: Store, login: string): Identity | undefined {
  const client = clientOf(store);
  let asked: Promise<string | undefined> | undefined;
  return client && { login, userName: () => (asked ??= userNameOf(client)) };
}

/** A record in a cluster or a directory, for the operations to work on. Call `target.store.close()` when done. */
export async function connect(options: ConnectOptions = {}): Promise<Target> {
  let ref = refOf(options);
  const store = await openStore(options);
  if (options.dir !== undefined && options.namespace === undefined) {
    const namespace = (await store.get(ref).catch(() => undefined))?.metadata.namespace ?? ref.namespace;
    ref = { ...ref, namespace };
  }
  const actor = options.actor ?? loginName();
  const identity = options.actor === undefined ? identityIn(store, actor) : undefined;
  return { store, ref, clock: systemClock, actor, identity, fleet: options.fleet };
}
