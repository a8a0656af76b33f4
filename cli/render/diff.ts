import type { FileDiff } from "../../engine/index.js";
import { bold, cyan, green, red, type Line } from "./lines.js";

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
