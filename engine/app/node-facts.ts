// What this machine is, for a layout's `when`s and templates.
import { cpus, totalmem } from "node:os";
import type { Render } from "../agent/inbox.js";
import { badInput } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { quote } from "../base/text.js";
import { isLabelKey, isLabelValue } from "../fleet/selector.js";
import type { NodeFacts } from "../layout/node-files.js";
import type { Report } from "../record/report.js";
import type { NodeSource } from "../store/store.js";

type Labels = NodeFacts["labels"];

/** As a mapping, or as `KEY=VALUE`s. */
export type GivenLabels = Labels | readonly string[];

function pairsOf(given: GivenLabels): [string, string | undefined][] {
  if (!Array.isArray(given)) return Object.entries(given);
  const items = (given as readonly string[]).flatMap((list) => list.split(","));
  return items.map((item) => {
    const [, key = item, value] = /^([^=]*)=(.*)$/s.exec(item) ?? [];
    return [key.trim(), value?.trim()];
  });
}

function parseLabels(given: GivenLabels = {}): Labels | undefined {
  const pairs = pairsOf(given).map(([key, value]): [string, string] => {
    if (value !== undefined && isLabelKey(key) && isLabelValue(value)) return [key, value];
    const typed = value === undefined ? key : `${key}=${value}`;
    throw badInput("bad-label", `${quote(typed)} is not a label. Write KEY=VALUE, as for kubectl label.`);
  });
  if (pairs.length > LIMITS.agentLabels)
    throw badInput("bad-label", `An agent takes at most ${LIMITS.agentLabels} labels.`);
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}

export interface ThisMachine {
  readonly node: string;
  readonly labels: GivenLabels | undefined;
  /** Undefined off a cluster. */
  readonly nodes: NodeSource | undefined;
  readonly roots?: readonly string[];
  readonly presets?: Readonly<Record<string, string>> | undefined;
  readonly targetName?: string | undefined;
}

/** How to make this node's files of a side, and what its reports say so that a driver can work out the same. */
export function describeMachine(machine: ThisMachine): { render: Render; host: Report["host"] } {
  const { node: name, nodes, roots = [], targetName } = machine;
  const given = parseLabels(machine.labels);
  // The whole machine's, as a kubelet counts them, whatever this process is limited to.
  const size = { cpus: cpus().length, memoryMi: Math.floor(totalmem() / 2 ** 20) };

  async function labels(): Promise<Labels> {
    const node = await nodes?.get(name);
    // Files that were made with no labels would stay for as long as the revision does.
    if (nodes && !node && !given) throw new Error(`there is no Node ${name} yet, so its labels are not known.`);
    return { ...node?.labels, ...given };
  }

  return {
    host: { ...size, labels: given, roots: [...roots], preset: targetName, presets: machine.presets },
    async render(files) {
      const { renderOnNode } = await import("../layout/on-node.js");
      return renderOnNode(files, { name, ...size, labels, roots, targetName });
    },
  };
}
