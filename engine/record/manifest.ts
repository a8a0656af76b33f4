import { dump } from "js-yaml";
import * as v from "valibot";
import { badInput } from "../base/errors.js";
import type { ConfigMap } from "./configmap.js";
import { describeIssue } from "../base/json.js";
import { decodeText, quote } from "../base/text.js";
import { parseYaml } from "../base/yaml.js";

const Texts = v.optional(
  v.union([
    v.pipe(
      v.picklist(["", "null", "~"]),
      v.transform(() => undefined),
    ),
    v.record(v.string(), v.string('expected text: write a file\'s content after "|"')),
  ]),
);
const ManifestSchema = v.object({
  kind: v.optional(v.pipe(v.string(), v.toLowerCase(), v.value("configmap", "expected ConfigMap"))),
  metadata: v.optional(v.object({ namespace: v.optional(v.string()), labels: Texts, annotations: Texts }), {}),
  data: Texts,
  binaryData: Texts,
});
const OthersSchema = v.looseObject({ metadata: v.optional(v.looseObject({}), {}) });
/** What a server adds, which would make `kubectl apply` of a saved copy conflict. */
const SERVER_FIELDS = ["resourceVersion", "uid", "creationTimestamp", "managedFields", "generation"];

const badManifest = (message: string) => badInput("bad-manifest", message);

/** As the API server reads it: padded, with line breaks ignored. */
function isBase64(text: string): boolean {
  const joined = text.replace(/[\r\n]/g, "");
  return joined.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(joined);
}

/** A ConfigMap as someone may have typed it. `defaults` stand in for metadata that it leaves out. */
export function parseManifest(bytes: Uint8Array, source: string, defaults: ConfigMap["metadata"]): ConfigMap {
  const text = decodeText(bytes);
  // Values are read as typed, so that `percent: 25.10` and `new.flag: yes` lose nothing; other fields keep their types.
  const documents = parseYaml(text, source, "text");
  if (documents.length !== 1)
    throw badManifest(`${source} holds ${documents.length} YAML documents, not one ConfigMap.`);
  const parsed = v.safeParse(ManifestSchema, documents[0], { abortEarly: true });
  if (!parsed.success) {
    const [issue] = parsed.issues;
    // A union says only that nothing matched. The issue inside it names the key at fault.
    const inner = issue.issues?.find(({ path }) => path);
    const fault = inner ? { ...inner, path: [...(issue.path ?? []), ...(inner.path ?? [])] as never } : issue;
    throw badManifest(`${source} is not a ConfigMap: ${describeIssue(fault)}.`);
  }
  const others = v.parse(OthersSchema, parseYaml(text, source)[0]);
  const miscased = Object.keys(others).find(
    (key) => /^(data|binarydata|metadata)$/i.test(key) && !(key in ManifestSchema.entries),
  );
  if (miscased !== undefined)
    throw badManifest(`${source} has the key "${miscased}", and keys are case-sensitive: they begin in lower case.`);

  const { metadata, data, binaryData } = parsed.output;
  for (const [key, value] of Object.entries(binaryData ?? {})) {
    if (Object.hasOwn(data ?? {}, key))
      throw badManifest(`${source} has the key ${quote(key)} in both data and binaryData.`);
    if (!isBase64(value)) throw badManifest(`In ${source}, ${quote(key)} of binaryData is not base64.`);
  }
  const kept = Object.fromEntries(Object.entries(others.metadata).filter(([key]) => !SERVER_FIELDS.includes(key)));
  return {
    ...others,
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { ...kept, ...metadata, ...defaults, namespace: metadata.namespace ?? defaults.namespace },
    data,
    binaryData,
  };
}

export function formatManifest({ apiVersion, kind, metadata, ...rest }: ConfigMap): string {
  const { resourceVersion, name, namespace, ...more } = metadata;
  const manifest = { apiVersion, kind, metadata: { name, namespace, ...more }, ...rest };
  // The trip through JSON drops the fields that are undefined.
  return dump(JSON.parse(JSON.stringify(manifest)), { lineWidth: -1, noRefs: true });
}
