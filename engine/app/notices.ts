// Where the controller sends its notices about a record.
import { httpRequest } from "../adapters/host/http.js";
import { formatRef } from "../record/record.js";
import { clip } from "../base/text.js";
import type { Notice } from "../controller/notice.js";
import type { KubeClient } from "../adapters/kubernetes/client.js";

/** A Kubernetes Event on the ConfigMap that the notice is about. */
export async function postEvent(client: KubeClient, { level, event, message, about }: Notice): Promise<void> {
  if (!about) return;
  const at = new Date(client.now()).toISOString();
  await client.request({
    method: "POST",
    path: `/api/v1/namespaces/${about.namespace}/events`,
    body: {
      metadata: { generateName: "hashroll-" },
      involvedObject: { apiVersion: "v1", kind: "ConfigMap", ...about },
      type: level === "warn" ? "Warning" : "Normal",
      reason: event.replace(/(?:^|-)(.)/g, (_, letter: string) => letter.toUpperCase()),
      message: clip(message, 1000),
      source: { component: "hashroll-controller" },
      firstTimestamp: at,
      lastTimestamp: at,
      count: 1,
    },
  });
}

const ENTITIES: Readonly<Record<string, string>> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };

/** `text` is what the incoming webhooks of chat services show. They read <, > and & as markup. */
export async function postWebhook(url: URL, { about, ...notice }: Notice): Promise<void> {
  if (!about) return;
  const text = `${formatRef(about)}: ${notice.message}`.replace(/[&<>]/g, (char) => ENTITIES[char] ?? char);
  const body = JSON.stringify({ text, namespace: about.namespace, name: about.name, ...notice });
  const headers = { "content-type": "application/json" };
  const { status } = await httpRequest(url, { body, headers, timeoutMs: 10_000, maxBytes: 1024 });
  if (status < 200 || status > 299) throw new Error(`${url.host} answered ${status}`);
}
