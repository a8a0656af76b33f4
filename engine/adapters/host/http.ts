import { request as http, type IncomingMessage } from "node:http";
import { request as https, type RequestOptions } from "node:https";
import { quote } from "../../base/text.js";
import { badInput, messageOf, unavailable } from "../../base/errors.js";
import { formatDuration } from "../../base/duration.js";

export interface HttpOptions extends Pick<RequestOptions, "ca" | "servername"> {
  readonly headers?: Readonly<Record<string, string>>;
  /** With a body the request is a POST. */
  readonly body?: string;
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

/**
 * One request on a connection of its own, following no redirect. Not `fetch`, whose client would add a quarter to an
 * idle agent's memory. Errors name only the host, since the rest of a webhook's URL is often its secret.
 */
export async function httpRequest(url: URL, options: HttpOptions): Promise<{ status: number; text: string }> {
  const { body, timeoutMs, maxBytes, signal, ...rest } = options;
  const request = (url.protocol === "https:" ? https : http)(url, {
    ...rest,
    signal,
    agent: false,
    method: body === undefined ? "GET" : "POST",
  });
  const giveUp = () => request.destroy(new Error(`no answer within ${formatDuration(timeoutMs)}`));
  const timer = setTimeout(giveUp, timeoutMs);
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
    clearTimeout(timer);
  }
}
