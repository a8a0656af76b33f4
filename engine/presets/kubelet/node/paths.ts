// Whether a path that a config names is there for the program that will open it.
import { lstat, readlink } from "node:fs/promises";
import { join, resolve } from "node:path";
import { hasCode } from "../../../base/errors.js";
import type { Forecast } from "../../forecast.js";
import type { Change } from "../../service.js";
import { fieldIn, type Launch } from "../launch.js";
import type { KubeletProcess } from "./process.js";

const MAX_LINKS = 40;
/** A kubelet makes its other folders itself, and does without a missing folder of static pods. */
const NEEDED = ["resolvConf", "tlsCertFile", "tlsPrivateKeyFile", "authentication.x509.clientCAFile"];
const SOCKETS = ["containerRuntimeEndpoint", "imageServiceEndpoint"];

/**
 * An absolute path of another process, as this one can open it. Undefined if it is not there; throws if that cannot be told.
 * Links are followed by hand, since the kernel would look up an absolute one among this process's own files.
 */
export async function locate(pid: string, path: string): Promise<string | undefined> {
  const root = `/proc/${pid}/root`;
  await lstat(`${root}/`);
  const names = path.split("/");
  let [found, links] = ["/", 0];
  for (let name = names.shift(); name !== undefined; name = names.shift()) {
    const next = join(found, name);
    const entry = await lstat(root + next).catch((error: unknown) => {
      if (!hasCode(error, "ENOENT", "ENOTDIR")) throw error;
    });
    if (!entry || links > MAX_LINKS) return undefined;
    if (!entry.isSymbolicLink()) found = next;
    else {
      names.unshift(...resolve(found, await readlink(root + next)).split("/"));
      [found, links] = ["/", links + 1];
    }
  }
  return root + found;
}

/** Whether the change itself writes this file, or one in this folder. */
export function isBroughtBy({ roots }: Change, path: string): boolean {
  const isWithin = (file: string) => `${file}/`.startsWith(`${resolve(path)}/`);
  return [...roots.values()].some(({ directory, replacements }) =>
    [...replacements].some(([name, bytes]) => bytes !== undefined && isWithin(join(directory, name))),
  );
}

export async function foreseePaths(kubelet: KubeletProcess, next: Launch, change: Change): Promise<Forecast> {
  // A runtime that is changed at the same time may be about to move its socket.
  const runtimeChanges = (change.roots.get("containerd")?.replacements.size ?? 0) > 0;
  const hasStaticPods = fieldIn(kubelet, "staticPodPath") !== undefined;
  for (const key of [...NEEDED, ...(runtimeChanges ? [] : SOCKETS), ...(hasStaticPods ? ["staticPodPath"] : [])]) {
    const pathIn = (launch: Launch) => fieldIn(launch, key)?.replace(/^unix:\/\//, "") ?? "";
    const [before, path] = [pathIn(kubelet), pathIn(next)];
    if (!path.startsWith("/") || path === before || isBroughtBy(change, path)) continue;
    try {
      const wasMissingToo = before.startsWith("/") && !(await locate(kubelet.pid, before));
      if (!wasMissingToo && !(await locate(kubelet.pid, path)))
        return { harm: `${key} is ${path}, which this machine lacks.` };
    } catch {
      return { unchecked: `${key} was not checked: the kubelet's files cannot be read.` };
    }
  }
  return {};
}
