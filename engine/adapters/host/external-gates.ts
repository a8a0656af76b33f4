// Gates that hand the question to someone else. They come from a driver's own flags, never from a record.
import * as v from "valibot";
import { readJson } from "../../base/json.js";
import { clip } from "../../base/text.js";
import { OUTCOMES, wait, type Gate, type Outcome } from "../../gates/verdict.js";
import { httpRequest, httpUrl } from "./http.js";
import { runShell } from "./shell.js";

const TIMEOUT_MS = 30_000;
const AnswerSchema = v.object({ outcome: v.picklist(OUTCOMES), reason: v.optional(v.string(), "No reason given.") });

/** POSTs the question as JSON, and expects a 2xx with `{"outcome": "pass", "reason": "..."}`. Anything else is a wait. */
export function webhookGate(address: string): Gate {
  const url = httpUrl(address, "A gate's webhook");
  return {
    name: "webhook",
    async judge(question, signal) {
      const request = { body: JSON.stringify(question), headers: { "content-type": "application/json" } };
      const { status, text } = await httpRequest(url, { ...request, timeoutMs: TIMEOUT_MS, maxBytes: 65_536, signal });
      if (status < 200 || status > 299) return wait(`It answered ${status}: ${clip(text.trim(), 200)}`);
      const answer = readJson(AnswerSchema, text);
      return answer.problem === undefined
        ? answer.value
        : wait(`Its answer is not {"outcome", "reason"}: ${answer.problem}`);
    },
  };
}

/** The same codes as `rollout` itself exits with. Any other means that it could not tell. */
const BY_EXIT_CODE: Readonly<Record<number, Outcome>> = { 0: "pass", 3: "pause", 4: "fail" };

/** Runs a command with the question as JSON on its standard input. What it prints is the reason. */
export function commandGate(command: string): Gate {
  return {
    name: "command",
    async judge(question, signal) {
      const env = { ROLLOUT_REVISION: question.revision, ROLLOUT_PERCENT: String(question.percent) };
      const { code, ending, output } = await runShell(command, {
        timeoutMs: TIMEOUT_MS,
        env,
        input: JSON.stringify(question),
        signal,
      });
      return { outcome: BY_EXIT_CODE[code ?? -1] ?? "wait", reason: output || `It ${ending}.` };
    },
  };
}
