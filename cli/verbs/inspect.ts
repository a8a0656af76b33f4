// The verbs that read a record once and print what they find.
import { formatDuration, formatRef, shortRevision } from "../../engine/format.js";
import { diff, history, list, which } from "../../engine/index.js";
import { LIST } from "../flags/sets.js";
import type { Invocation } from "../input/invocation.js";
import { renderDiff, renderFieldChanges } from "../render/diff.js";
import { renderHistory } from "../render/history.js";
import { renderFiles } from "../render/kinds.js";
import { bold, dim, red, table, yellow } from "../render/lines.js";
import { phaseSpan, stateSpan } from "../render/status.js";
import { nextStep, warning } from "../render/terminal.js";

export async function whichVerb(call: Invocation) {
  const target = await call.target();
  call.show(
    await which(target, call.args[0] ?? ""),
    ({ node, bucket, side, pin, selectedAt, revision, state, message, report, files, hasLayout, filesNote }) => [
      [bold(node), ` is on the ${side} side (${shortRevision(revision)}).`],
      pin
        ? `It is pinned ${pin}, in bucket ${bucket}, and is selected from ${selectedAt}%.`
        : `Its bucket is ${bucket}, which this salt selects from ${selectedAt}%.`,
      state && report
        ? [
            "It is ",
            stateSpan(state),
            report.revision ? `, running ${shortRevision(report.revision)}` : "",
            message ? `: ${message}` : ".",
            dim(
              ` (agent ${report.version}, heard ${formatDuration(Math.max(0, target.store.now() - report.heardMs))} ago)`,
            ),
          ]
        : [dim("No agent has reported for it.")],
      ...(hasLayout && files ? ["Its files:", ...renderFiles(files)] : []),
      ...(hasLayout && filesNote !== null ? [warning(filesNote)] : []),
    ],
  );
}

export async function diffVerb(call: Invocation) {
  const [from, to] = call.args;
  call.show(await diff(await call.target(), { from, to }), ({ files, fields, new: candidate }) => {
    if (files.length === 0) return [candidate ? "The two sides are the same." : "There is no candidate."];
    return [...renderFieldChanges(fields), ...(fields.length > 0 ? [""] : []), ...renderDiff(files)];
  });
}

export async function historyVerb(call: Invocation) {
  call.show(await history(await call.target()), renderHistory);
}

export async function listVerb(call: Invocation) {
  const { store, ref } = await call.target();
  const namespace = call.read(LIST).allNamespaces ? undefined : ref.namespace;
  call.show(await list(store, namespace), (records) => {
    if (records.length === 0)
      return [
        `No records in ${store.nodes ? `${namespace ?? "any namespace"} of ` : ""}${store.location}.`,
        nextStep("rollout start PATH"),
      ];
    const hasGit = records.some((record) => record.problem === null && record.git);
    const rows = records.map((record) =>
      record.problem === null
        ? [
            formatRef(record),
            record.frozen ? yellow(`${record.phase}, frozen`) : phaseSpan(record.phase),
            record.new ? `${record.percent}%` : "",
            shortRevision(record.old.revision),
            shortRevision(record.new?.revision ?? ""),
            ...(hasGit
              ? [record.git?.differs ? yellow(`differs: ${record.git.outcome}`) : (record.git?.outcome ?? "")]
              : []),
          ]
        : [formatRef(record), red("unreadable"), "", "", record.problem],
    );
    return table([["Record", "Phase", "At", "Old", "New", ...(hasGit ? ["Git"] : [])].map(bold), ...rows]);
  });
}
