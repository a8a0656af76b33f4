import { request as http, type Agent, type IncomingMessage } from "node:http";
import { Agent as SecureAgent, request as https } from "node:https";
import { createSecureContext } from "node:tls";
import { quote } from "../../base/text.js";
import { badInput, messageOf, unavailable } from "../../base/errors.js";
import { formatDuration } from "../../base/duration.js";
import { systemClock } from "./clock.js";
import { systemAuthorities, trusting } from "./trust.js";

export interface HttpOptions {
  /** For a proxy, or for other authorities than the system's. */
  readonly agent?: Agent;
  readonly headers?: Readonly<Record<string, string>>;
  /** With a body the request is a POST. */
  readonly body?: string | undefined;
  readonly timeoutMs: number;
  /** The rest of a longer answer is dropped. */
  readonly maxBytes: number;
  readonly signal?: AbortSignal | undefined;
}

export function httpUrl(text: string, what: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw badInput("bad-url", `${what} must be an http:// or https:// URL, not ${quote(text)}.`);
}

let trustingAgent: Promise<Agent> | undefined;

/** Made at the first HTTPS request, since it parses every authority of the system. It keeps no connection or session. */
function systemAgent(): Promise<Agent> {
  return (trustingAgent ??= systemAuthorities().then(
    (ca) => new SecureAgent({ secureContext: createSecureContext(trusting(ca)), maxCachedSessions: 0 }),
  ));
}

/**
 * One request on a connection of its own, following no redirect. Not `fetch`, whose client would add a quarter to an
 * idle agent's memory. Errors name only the host, since the rest of a webhook's URL is often its secret.
 */
export async function httpRequest(url: URL, options: HttpOptions): Promise<{ status: number; text: string }> {
  const { body, timeoutMs, maxBytes, signal, headers, agent } = options;
  const secure = url.protocol === "https:";
  const request = (secure ? https : http)(url, {
    headers,
    signal,
    agent: agent ?? (secure && (await systemAgent())),
    method: body === undefined ? "GET" : "POST",
  });
  const giveUp = () => request.destroy(new Error(`no answer within ${formatDuration(timeoutMs)}`));
  const stopTiming = systemClock.after(timeoutMs, giveUp);
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) =>
      request.on("response", resolve).on("error", reject).end(body),
    );
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of response as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      if ((size += chunk.length) >= maxBytes) break;
    }
    return { status: response.statusCode ?? 0, text: Buffer.concat(chunks).toString("utf8", 0, maxBytes) };
  } catch (cause) {
    const why = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
    throw unavailable("unreachable", `${url.host} could not be reached: ${why}`, { cause });
  } finally {
    stopTiming();
  }
}
