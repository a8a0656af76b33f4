// What a node's kernel settings will be after its next boot.
import { readdir, readFile } from "node:fs/promises";
import { release } from "node:os";
import type { RootChange } from "../../service.js";
import { kernelSettings, type KernelSettings } from "../settings.js";
import { textOf } from "../../linux/node/proc.js";

/** A pod with hostPID finds the host's files here, and so does a process on the host. */
const HOST = "/proc/1/root";
/** The weakest first. */
const DIRECTORIES = ["/lib", "/usr/lib", "/usr/local/lib", "/run", "/etc"].map((top) => `${HOST}${top}/sysctl.d`);

async function filesIn(directory: string): Promise<Map<string, Uint8Array>> {
  const files = new Map<string, Uint8Array>();
  for (const name of await readdir(directory).catch(() => [])) {
    const bytes = await readFile(`${directory}/${name}`).catch(() => undefined);
    if (bytes) files.set(name, bytes);
  }
  return files;
}

/** Every line that systemd would apply, once a root has had its replacements. A file hides a weaker one of its name. */
export async function settingsAtBoot(root?: RootChange): Promise<KernelSettings> {
  const layers = await Promise.all([...DIRECTORIES, ...(root ? [root.directory] : [])].map(filesIn));
  // The root is /etc/sysctl.d, or stands in for it. A pod sees it twice, and can follow its links only on the host.
  for (const layer of layers.slice(DIRECTORIES.length - 1)) {
    for (const [name, bytes] of root?.replacements ?? []) {
      if (bytes) layer.set(name, bytes);
      else layer.delete(name);
    }
  }
  return kernelSettings(new Map(layers.flatMap((layer) => [...layer])));
}

/** What the kernel starts with, before any file is read, for the settings that a kubelet checks. */
export async function kernelDefaults(): Promise<Map<string, string>> {
  const config = await textOf(`${HOST}/boot/config-${release()}`);
  const words = (await textOf("/proc/cmdline")).matchAll(/([^\s=]+)=(\S*)/g);
  const given = new Map([...words].map(([, name = "", value = ""]) => [name.replaceAll("/", "."), value]));
  const panicsOnOops = given.get("oops") === "panic" || /^CONFIG_PANIC_ON_OOPS=y/m.test(config);
  const builtIn = {
    "vm.overcommit_memory": "0",
    "vm.panic_on_oom": "0",
    "kernel.panic": given.get("panic") ?? /^CONFIG_PANIC_TIMEOUT=(.*)/m.exec(config)?.[1] ?? "0",
    "kernel.panic_on_oops": panicsOnOops ? "1" : "0",
    "kernel.keys.root_maxkeys": "1000000",
    "kernel.keys.root_maxbytes": "25000000",
  };
  return new Map(Object.entries(builtIn).map(([key, value]) => [key, given.get(`sysctl.${key}`) ?? value]));
}
