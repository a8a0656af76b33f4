import { plural } from "../../engine/format.js";
import type { FieldChange, FileDiff } from "../../engine/index.js";
import { someNodes } from "./inventory-text.js";
import { bold, count, cyan, green, red, yellow, type Line } from "./lines.js";

const NOT_SET = "(not set)";
const VALUES_SHOWN = 5;

/** Such as "200 on 1 node, 110 on 5". Where no node has said, it is the old side's value. */
function valuesNow({ old, present = [] }: FieldChange): string {
  if (present.length === 0) return old ?? NOT_SET;
  const each = present.map(
    ({ value, nodes }, index) => `${value ?? NOT_SET} on ${index === 0 ? plural(nodes, "node") : count(nodes)}`,
  );
  if (each.length > VALUES_SHOWN) each.splice(VALUES_SHOWN - 1, each.length - VALUES_SHOWN, "…");
  return each.join(", ");
}

/** A line for each field, such as "maxPods 110 → 90: a node holds at most 90 pods". */
export function renderFieldChanges(changes: readonly FieldChange[]): Line[] {
  return changes.flatMap((change): Line[] => [
    [bold(change.field), ` ${valuesNow(change)} → ${change.new ?? NOT_SET}`, change.effect && `: ${change.effect}`],
    ...(change.overridden ?? []).map(({ by, nodes }) => [yellow(`  ${by} would override it on ${someNodes(nodes)}`)]),
  ]);
}

export function renderDiff(files: readonly FileDiff[]): Line[] {
  return files.flatMap(({ patch }) =>
    patch
      .replace(/\n$/, "")
      .split("\n")
      .map((text, index): Line => {
        const paint = index < 2 ? bold : { "+": green, "-": red, "@": cyan }[text.charAt(0)];
        // A span would lose the line's trailing spaces, which may be the whole change.
        return paint && !text.endsWith(" ") ? [paint(text)] : text;
      }),
  );
}
