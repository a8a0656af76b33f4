// The kernel's limits on what pods use. Once one is reached, no new pod starts, and running ones fail to fork or connect.
const NAMESPACES = ["cgroup", "ipc", "mnt", "net", "pid", "time", "user", "uts"] as const;

export type Resource =
  | "threads"
  | "open files"
  | "files open in one process"
  | "memory maps in one process"
  | "inotify instances of one user"
  | "inotify watches of one user"
  | "tracked connections"
  | "asynchronous requests"
  | "terminals"
  | "mounts"
  | "keys of root"
  | "bytes in the keys of root"
  | `${(typeof NAMESPACES)[number]} namespaces`;

export interface Limit {
  readonly of: Resource;
  /** With less than this, no machine can run a kubelet and a pod. */
  readonly least: number;
}

/** A pod can do without these. */
const OPTIONAL_NAMESPACES: readonly string[] = ["cgroup", "time", "user"];
const INSTANCES: Limit = { of: "inotify instances of one user", least: 2 };
const WATCHES: Limit = { of: "inotify watches of one user", least: 2 };
const CONNECTIONS: Limit = { of: "tracked connections", least: 0 };

export const KERNEL_LIMITS: ReadonlyMap<string, Limit> = new Map<string, Limit>([
  ["kernel.pid_max", { of: "threads", least: 301 }],
  ["kernel.threads-max", { of: "threads", least: 100 }],
  ["kernel.pty.max", { of: "terminals", least: 0 }],
  // Each container has a keyring of its own, which counts as root's.
  ["kernel.keys.root_maxkeys", { of: "keys of root", least: 1 }],
  ["kernel.keys.root_maxbytes", { of: "bytes in the keys of root", least: 1 }],
  ["fs.file-max", { of: "open files", least: 256 }],
  ["fs.nr_open", { of: "files open in one process", least: 64 }],
  ["fs.aio-max-nr", { of: "asynchronous requests", least: 0 }],
  ["fs.mount-max", { of: "mounts", least: 20 }],
  ["vm.max_map_count", { of: "memory maps in one process", least: 50 }],
  ["fs.inotify.max_user_instances", INSTANCES],
  ["user.max_inotify_instances", INSTANCES],
  ["fs.inotify.max_user_watches", WATCHES],
  ["user.max_inotify_watches", WATCHES],
  ["net.netfilter.nf_conntrack_max", CONNECTIONS],
  ["net.nf_conntrack_max", CONNECTIONS],
  ...NAMESPACES.map((name): [string, Limit] => [
    `user.max_${name}_namespaces`,
    { of: `${name} namespaces`, least: OPTIONAL_NAMESPACES.includes(name) ? 0 : 1 },
  ]),
]);
