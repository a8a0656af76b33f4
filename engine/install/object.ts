import { dump } from "js-yaml";

export interface KubeObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: {
    readonly name: string;
    readonly namespace?: string;
    readonly labels?: Readonly<Record<string, string>>;
  };
  readonly [field: string]: unknown;
}

export const APP_LABEL = { "app.kubernetes.io/name": "hashroll" } as const;

export function metadataOf(name: string, namespace?: string): KubeObject["metadata"] {
  return { name, ...(namespace !== undefined && { namespace }), labels: APP_LABEL };
}

/** One YAML stream, for `kubectl apply -f -`. */
export function formatManifests(objects: readonly object[]): string {
  const plain = JSON.parse(JSON.stringify(objects)) as unknown[];
  return plain.map((object) => dump(object, { lineWidth: -1 })).join("---\n");
}
