// containerd's settings that name a program or open its socket, and those that make it lose track of its containers.
import type { Files } from "../../record/files.js";
import { holdsCredential } from "../credentials.js";
import { fingerprint } from "../finding.js";
import type { Risk, RiskOf, Settings } from "../flat-settings.js";
import { defaultRuntimeOf, valueEnding } from "./conflicts.js";
import { containerdSettings, isEmpty, valuesOf } from "./settings.js";

/** containerd matches a key in any case. */
const RUNS_A_PROGRAM =
  /(^|\.)(binaryname|binary_name|criupath|runtime_path|runtime_engine|shim|runtime|bin_dirs?|conf_dir|conf_template|base_runtime_spec|cdi_spec_dirs|plugin_dir|plugin_path|plugin_config_path|sandbox_image|pinned_images\.sandbox|imports|(internal\.v1\.)?opt\.path)$|^(stream_processors|proxy_plugins)\./i;
/** Config version 4 has each listener under this prefix. */
const SERVER = /^plugins\.io\.containerd\.server\.v1\./i;
const OPENS_THE_SOCKET =
  /^(grpc\.(tcp_.*|uid|gid)|grpc-tcp\.(address|tls_.*)|(ttrpc|debug)\.(address|uid|gid))$|\.socket_path$/i;
const LOSES_CONTAINERS =
  /^(root|state|grpc\.address|disabled_plugins)$|\.(snapshotter|root_path|systemdcgroup|systemd_cgroup|options\.root)$/i;
const STOCK_RUNTIME = /^io\.containerd\.[\w-]+\.v\d$/;

export function riskOf(written: string, value: string | undefined): Risk | undefined {
  const key = written.replace(SERVER, "");
  const isOtherFile = value?.startsWith("file ") === true;
  const isShimPath = /\.runtime_type$/i.test(key) && !STOCK_RUNTIME.test(value ?? "");
  if (RUNS_A_PROGRAM.test(key) || isShimPath || isOtherFile)
    return { code: "takeover-field", why: "decides which programs containerd runs as root" };
  if (OPENS_THE_SOCKET.test(key)) return { code: "takeover-field", why: "decides who can command containerd" };
  if (LOSES_CONTAINERS.test(key)) return { code: "strand-field", why: "can strand the containers that are running" };
  return undefined;
}

/** The risks of going from one set of files to another. */
export function risksBetween(old: Settings, next: Settings): RiskOf {
  const [before, after] = [valuesOf(old), valuesOf(next)];
  const driverOf = (values: typeof before, runtime: string) =>
    valueEnding(values, `runtimes.${runtime}.options.SystemdCgroup`);
  const [was, is] = [defaultRuntimeOf(before), defaultRuntimeOf(after)];
  const driver = driverOf(after, is);
  const keepsDriver =
    was === is || (driver !== undefined && driver === (driverOf(before, was) ?? driverOf(after, was)));
  return (key, value) => {
    if (key.endsWith(".default_runtime_name") && !keepsDriver)
      return {
        code: "strand-field",
        why: `moves pods to the runtime ${is}, whose SystemdCgroup may not be that of ${was}`,
      };
    // A printed config lists every setting, most of them empty. An empty one names no program and opens nothing.
    const staysEmpty = isEmpty(before.get(key) ?? "") && isEmpty(value ?? "") && !/\.systemdcgroup$/i.test(key);
    return staysEmpty ? undefined : riskOf(key, value);
  };
}

/**
 * A value is a node's own only in the same file, since another file may be overridden or never read.
 * A credential gets no fingerprint, from which a weak one could be guessed.
 */
export function riskyValues(files: Files): Map<string, string> {
  const settings = containerdSettings(files);
  const riskIfSet = risksBetween(new Map(), settings);
  const risky = [...settings].filter(([key, { value }]) => riskIfSet(key, value) && !holdsCredential(value));
  return new Map(risky.map(([key, { file, value }]) => [key, fingerprint(file, key, value)]));
}
