import { cpus } from "node:os";

/** Prints a Markdown table, padded as Prettier pads it. */
export function printTable(title: string, header: readonly string[], rows: readonly (readonly string[])[]): void {
  const widths = header.map((name, column) => Math.max(3, name.length, ...rows.map((row) => row[column]?.length ?? 0)));
  const line = (cells: readonly string[]) =>
    `| ${widths.map((width, column) => (cells[column] ?? "").padEnd(width)).join(" | ")} |`;
  const rule = widths.map((width) => "-".repeat(width));
  console.log([`### ${title}`, "", ...[header, rule, ...rows].map(line), ""].join("\n"));
}

/** Three significant digits. */
export function figure(value: number): string {
  return value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
}

export function verdict(target: string, met: boolean): string {
  return `${target}: ${met ? "met" : "MISSED"}`;
}

export function printMachine(): void {
  const { length, 0: first } = cpus();
  console.log(`Measured on ${first?.model ?? process.arch}, ${length} cores, Node.js ${process.versions.node}.\n`);
}
