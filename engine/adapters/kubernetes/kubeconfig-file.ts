import { dirname, resolve, sep } from "node:path";
import * as v from "valibot";
import { decodeText, quote } from "../../base/text.js";
import { parseYaml } from "../../base/yaml.js";
import { badInput } from "../../base/errors.js";

const text = v.nullish(v.string());
const list = <S extends v.GenericSchema>(item: S) => v.nullish(v.array(item), []);

const ClusterEntry = v.looseObject({
  server: text,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": v.nullish(v.boolean()),
  "tls-server-name": text,
  "proxy-url": text,
  extensions: list(v.object({ name: text, extension: v.optional(v.unknown()) })),
});
const UserEntry = v.looseObject({
  token: text,
  tokenFile: text,
  "client-certificate": text,
  "client-key": text,
  as: text,
  "as-uid": text,
  "as-groups": list(v.string()),
  "as-user-extra": v.nullish(v.record(v.string(), v.array(v.string())), {}),
  exec: v.nullish(
    v.object({
      command: v.string(),
      apiVersion: text,
      args: list(v.string()),
      env: list(v.object({ name: v.string(), value: v.string() })),
      installHint: text,
      provideClusterInfo: v.nullish(v.boolean()),
    }),
  ),
});
const ContextEntry = v.object({ cluster: text, user: text });
const Document = v.object({
  kind: v.nullish(v.literal("Config")),
  "current-context": text,
  clusters: list(v.object({ name: v.string(), cluster: v.nullish(ClusterEntry, {}) })),
  users: list(v.object({ name: v.string(), user: v.nullish(UserEntry, {}) })),
  contexts: list(v.object({ name: v.string(), context: v.nullish(ContextEntry, {}) })),
});

export type ClusterEntry = v.InferOutput<typeof ClusterEntry>;
export type UserEntry = v.InferOutput<typeof UserEntry>;
export type KubeconfigFile = v.InferOutput<typeof Document>;

export const clusterEntry = (fields: v.InferInput<typeof ClusterEntry>) => v.parse(ClusterEntry, fields);
export const userEntry = (fields: v.InferInput<typeof UserEntry>) => v.parse(UserEntry, fields);

/** One kubeconfig, its paths made absolute. Errors give a place and never a value or a cause: either may be a secret. */
export function parseKubeconfig(bytes: Uint8Array, path: string): KubeconfigFile {
  const broken = (why: string) => badInput("bad-kubeconfig", `The kubeconfig ${quote(path, 200)} ${why}.`);
  let document: unknown;
  try {
    [document = {}] = parseYaml(decodeText(bytes), path);
  } catch (error) {
    const line = /\((\d+):\d+\)$/.exec((error as Error).message)?.[1];
    throw broken(`is not valid YAML${line === undefined ? "" : ` at line ${line}`}`);
  }
  const parsed = v.safeParse(Document, document);
  if (!parsed.success) {
    const key = v.getDotPath(parsed.issues[0]);
    throw broken(key === null ? "is not a YAML mapping" : `has a missing or wrong value at ${quote(key)}`);
  }

  const absolute = (file: string) => resolve(dirname(path), file);
  for (const { cluster } of parsed.output.clusters) {
    cluster["certificate-authority"] &&= absolute(cluster["certificate-authority"]);
  }
  for (const { user } of parsed.output.users) {
    for (const key of ["tokenFile", "client-certificate", "client-key"] as const) user[key] &&= absolute(user[key]);
    if (user.exec?.command.includes(sep)) user.exec.command = absolute(user.exec.command);
  }
  return parsed.output;
}
