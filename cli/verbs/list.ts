import { list } from "../../engine/operations/inspect.js";
import { shortRevision } from "../../engine/record/files.js";
import { formatRef } from "../../engine/record/record.js";
import type { Invocation } from "../invocation.js";
import { bold, red, table } from "../render/lines.js";
import { phaseSpan } from "../render/status.js";

export default async function (call: Invocation<{ allNamespaces?: boolean }>) {
  const { store, ref } = await call.target();
  const namespace = call.flags.allNamespaces ? undefined : ref.namespace;
  call.show(await list(store, namespace), (records) => {
    if (records.length === 0)
      return [
        `No records in ${store.nodes ? `${namespace ?? "any namespace"} of ` : ""}${store.location}.`,
        call.suggest("rollout start PATH"),
      ];
    const rows = records.map((record) =>
      record.problem === null
        ? [
            formatRef(record),
            phaseSpan(record.phase),
            record.new ? `${record.percent}%` : "",
            shortRevision(record.old.revision),
            shortRevision(record.new?.revision ?? ""),
          ]
        : [formatRef(record), red("unreadable"), "", "", record.problem],
    );
    return table([["Record", "Phase", "At", "Old", "New"].map(bold), ...rows]);
  });
}
