import { createHash } from "node:crypto";

export interface NodeSpec {
  name: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  /** True unless told. */
  ready?: boolean;
}

/** A Node as a kubelet would register it. Images make up most of a real one: each adds about 200 bytes. */
export function nodeObject({ name, labels, annotations, ready = true }: NodeSpec, images: number) {
  const now = new Date().toISOString();
  const resources = { cpu: "8", memory: "32Gi", pods: "110" };
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: { name, labels, annotations },
    status: {
      capacity: resources,
      allocatable: resources,
      conditions: [
        {
          type: "Ready",
          status: ready ? "True" : "False",
          reason: ready ? "KubeletReady" : "KubeletNotReady",
          lastHeartbeatTime: now,
          lastTransitionTime: now,
        },
      ],
      images: Array.from({ length: images }, (_, index) => {
        const image = `registry.example/platform/service-${index}`;
        const digest = createHash("sha256").update(image).digest("hex");
        return { names: [`${image}@sha256:${digest}`, `${image}:v1.${index}.0`], sizeBytes: 50_000_000 + index };
      }),
    },
  };
}
