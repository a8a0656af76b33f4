// How a kubelet was started: what its flags and files say of where it listens, and of who set a field.
import type { Files } from "../../record/files.js";
import type { Mismatch } from "./configz.js";
import { loadedSettings, mergeSettings, settingsOf, type Setting } from "./settings.js";
import { intendedField } from "./suggest.js";
import { show } from "./values.js";

/** By name, without the dashes. */
export type Flags = ReadonlyMap<string, string>;

export interface Launch {
  readonly flags: Flags;
  /** The file of `--config`, merged with the drop-ins. */
  readonly settings: readonly Setting[];
}

/** A kubelet takes no positional arguments, so a word with no dash is the value of the flag before it. */
export function parseFlags(args: readonly string[]): Flags {
  const flags = new Map<string, string>();
  for (const [index, arg] of args.entries()) {
    const [, name, value] = /^--([^=]+)(?:=(.*))?$/s.exec(arg) ?? [];
    const next = args[index + 1];
    if (name)
      flags.set(name.replaceAll("_", "-"), value ?? (next === undefined || next.startsWith("-") ? "true" : next));
  }
  return flags;
}

const DEFAULT_EVICTION_HARD = {
  "memory.available": "100Mi",
  "nodefs.available": "10%",
  "nodefs.inodesFree": "5%",
  "imagefs.available": "15%",
  "imagefs.inodesFree": "5%",
};

/**
 * `main` is the file of `--config`, and `dropIns` are in the order that the kubelet loads them. A file that does not
 * parse here is left out. The default thresholds depend on the main file alone, and drop-ins are merged over them.
 */
export function mergeConfig(main: Files, dropIns: Files): Setting[] {
  const base = [...main].flatMap(loadedSettings);
  const hasThresholds = base.some(({ path, value }) => path[0] === "evictionHard" && value !== null);
  const keepsDefaults = base.some(({ key, value }) => key === "mergeDefaultEvictionSettings" && value === true);
  const defaults = hasThresholds && !keepsDefaults ? {} : { evictionHard: DEFAULT_EVICTION_HARD };
  return mergeSettings([...settingsOf("the defaults", defaults), ...base, ...[...dropIns].flatMap(loadedSettings)]);
}

/** Flags whose names do not follow from their field's. */
export const FLAG_NAMES: Record<string, string> = {
  "authentication.anonymous.enabled": "anonymous-auth",
  "authentication.webhook.enabled": "authentication-token-webhook",
  "authentication.x509.clientCAFile": "client-ca-file",
  "authorization.mode": "authorization-mode",
  "logging.format": "logging-format",
  "logging.verbosity": "v",
  eventRecordQPS: "event-qps",
  imageGCHighThresholdPercent: "image-gc-high-threshold",
  imageGCLowThresholdPercent: "image-gc-low-threshold",
  imageMinimumGCAge: "minimum-image-ttl-duration",
  podPidsLimit: "pod-max-pids",
  registryPullQPS: "registry-qps",
  reservedSystemCPUs: "reserved-cpus",
  serverTLSBootstrap: "rotate-server-certificates",
  staticPodPath: "pod-manifest-path",
};

/** The flag, of those given, that outranks this field. */
export function flagFor(key: string, flags: Flags): string | undefined {
  const letters = (name: string) => name.replaceAll("-", "").toLowerCase();
  const wanted = letters(FLAG_NAMES[key] ?? key.split(".", 1).join());
  return [...flags.keys()].find((name) => letters(name) === wanted);
}

/** The value of that flag, if it was given. */
export function flagIn({ flags }: Launch, key: string): string | undefined {
  const flag = flagFor(key, flags);
  return flag === undefined ? undefined : flags.get(flag);
}

/** A field as the kubelet has it, as text. Undefined where it has its default. */
export function fieldIn(launch: Launch, key: string): string | undefined {
  const value = flagIn(launch, key) ?? launch.settings.find((setting) => setting.key === key)?.value;
  return typeof value === "number" || (typeof value === "string" && value !== "") ? String(value) : undefined;
}

const SERVERS = {
  health: { addressField: "healthzBindAddress", portField: "healthzPort", defaultPort: 10_248 },
  secure: { addressField: "address", portField: "port", defaultPort: 10_250 },
};
const LOOPBACK_OF_WILDCARD = new Map(Object.entries({ "0.0.0.0": "127.0.0.1", "::": "::1" }));

/** Where to reach one of its two servers from the node itself. Undefined if that server is switched off. */
export function endpointOf(launch: Launch, server: "health" | "secure"): { host: string; port: number } | undefined {
  const { addressField, portField, defaultPort } = SERVERS[server];
  const address = fieldIn(launch, addressField) ?? "127.0.0.1";
  const port = fieldIn(launch, portField) ?? defaultPort;
  const host = LOOPBACK_OF_WILDCARD.get(address) ?? address;
  return Number(port) > 0 ? { host, port: Number(port) } : undefined;
}

/** One sentence: the key, and what became of it. */
export function explainMismatch({ key, file, wanted, actual }: Mismatch, { flags, settings }: Launch): string {
  const last = settings.find((setting) => setting.key === key);
  const flag = flagFor(key, flags);
  const is = `${key} is ${actual === undefined ? "unset" : show(actual)}, not ${show(wanted)} as in ${file}`;
  if (flag !== undefined) return `${is}: the kubelet's flag --${flag} overrides it.`;
  if (last && last.file !== file) return `${is}: ${last.file} overrides it.`;
  if (actual !== undefined) return `${is}.`;
  const intended = last && last.type === undefined ? intendedField(last) : undefined;
  return `The kubelet ignored ${key} in ${file}.${intended ? ` Did you mean ${intended.key}?` : ""}`;
}
