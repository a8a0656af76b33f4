import { formatRef, shortRevision } from "../../engine/format.js";
import { badInput, readStrategy, uninstall, type Uninstalled } from "../../engine/index.js";
import { STRATEGY, UNINSTALL } from "../flags/sets.js";
import { readGates } from "../input/gates.js";
import type { Invocation } from "../input/invocation.js";
import { count, yellow } from "../render/lines.js";
import { showProgress } from "../render/progress.js";
import { warning } from "../render/terminal.js";

const WHERE_ORIGINALS_GO = "If these replaced a node's own files, copies of those stay in its agent's state directory.";

function describeRecord(record: Uninstalled["records"][number], dryRun: boolean): string {
  const { revision, rolledBack } = record;
  const undone = rolledBack === null ? "" : ` ${shortRevision(rolledBack)} ${dryRun ? "would be" : "was"} rolled back.`;
  const files = revision === null ? "none of its files" : `the files of ${shortRevision(revision)}`;
  return `${formatRef(record)}:${undone} Nodes ${dryRun ? "would keep" : "keep"} ${files}.`;
}

function describeRemoved({ removed, location, dryRun }: Uninstalled): string[] {
  if (removed.length === 0) return [`There is nothing of hashroll in ${location}.`];
  const counts = new Map<string, number>();
  for (const { kind } of removed) counts.set(kind, (counts.get(kind) ?? 0) + 1);
  const labelOf = (kind: string) => (kind === "Node" ? "annotations and taints of Nodes" : kind);
  return [
    `${dryRun ? "Would remove" : "Removed"} from ${location}:`,
    ...[...counts].map(([kind, total]) => `${count(total).padStart(7)}  ${labelOf(kind)}`),
  ];
}

export async function uninstallVerb(call: Invocation) {
  // Whoever names one record or namespace does not expect all of them to go.
  if ((call.connection.name ?? call.connection.namespace) !== undefined) {
    throw badInput("usage", "uninstall removes every record in every namespace, so it takes no name or namespace.", {
      next: "Leave out --name and --namespace, and unset ROLLOUT_NAME and ROLLOUT_NAMESPACE.",
    });
  }
  const onProgress = (message: string) => {
    call.out.erase();
    call.err.print([message]);
  };
  const request = { ...call.read(UNINSTALL), strategy: await readStrategy(call.read(STRATEGY)), ...readGates(call) };
  const listeners = { ...showProgress(call), onProgress, signal: call.signal };
  const result = await uninstall(await call.target(), { ...request, ...listeners });
  call.out.erase();
  call.show(result, ({ records, dryRun }) => [
    ...(dryRun ? [[yellow("Dry run, nothing written.")]] : []),
    ...records.map((record) => describeRecord(record, dryRun)),
    ...(records.some(({ revision }) => revision !== null) ? [WHERE_ORIGINALS_GO] : []),
    ...describeRemoved(result),
  ]);
  call.err.print(result.notes.map(warning));
}
