import { which } from "../../engine/operations/inspect.js";
import { shortRevision } from "../../engine/record/files.js";
import type { Invocation } from "../invocation.js";
import { bold, dim } from "../render/lines.js";
import { stateSpan } from "../render/status.js";

export default async function (call: Invocation) {
  call.show(
    await which(await call.target(), call.args[0] ?? ""),
    ({ node, bucket, side, selectedAt, revision, state, message, report }) => [
      [bold(node), ` is on the ${side} side (${shortRevision(revision)}).`],
      `Its bucket is ${bucket}, which this salt selects from ${selectedAt}%.`,
      state && report
        ? [
            "It is ",
            stateSpan(state),
            report.revision ? `, running ${shortRevision(report.revision)}` : "",
            message ? `: ${message}` : ".",
            dim(` (agent ${report.version})`),
          ]
        : [dim("No agent has reported for it.")],
    ],
  );
}
