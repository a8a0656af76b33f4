// Reports as files: DIR/reports/<record>/<node>.json. A report's age is its file's, by the file system's clock.
import { randomUUID } from "node:crypto";
import { constants } from "node:fs";
import { mkdir, open, readdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { nameDigest } from "../../record/configmap.js";
import { decodeReport, type HeardReport, type Report } from "../../record/report.js";
import { LIMITS } from "../../base/limits.js";
import { forEachLimited } from "../../base/parallel.js";
import type { Sink } from "../../store/store.js";
import { ifMissing } from "../host/disk.js";

const OPEN_FILES = 32;

export function reportFile(node: string): string {
  return `${/^[a-z0-9][-._a-z0-9]{0,200}$/.test(node) ? node : `_${nameDigest(node)}`}.json`;
}

export async function readReport(directory: string, name: string): Promise<HeardReport | undefined> {
  if (!name.endsWith(".json")) return undefined;
  // Not blocking, so that a pipe left among the reports cannot stall a driver.
  const file = await open(join(directory, name), constants.O_RDONLY | constants.O_NONBLOCK).catch(() => undefined);
  try {
    const stats = await file?.stat();
    if (!stats?.isFile() || stats.size > LIMITS.reportBytes) return undefined;
    const report = decodeReport(await file?.readFile("utf8"));
    return report && reportFile(report.node) === name ? { ...report, heardMs: stats.mtimeMs } : undefined;
  } finally {
    await file?.close();
  }
}

export async function readReports(directory: string): Promise<HeardReport[]> {
  const reports: HeardReport[] = [];
  await forEachLimited(await readdir(directory).catch(ifMissing([])), OPEN_FILES, async (name) => {
    const report = await readReport(directory, name);
    if (report) reports.push(report);
  });
  return reports;
}

/** Not synced: a report that a crash loses is written again within its interval. */
export async function writeReport(directory: string, report: Report): Promise<void> {
  const temporary = join(directory, `.${randomUUID()}.tmp`);
  await mkdir(directory, { recursive: true });
  try {
    await writeFile(temporary, `${JSON.stringify(report)}\n`);
    await rename(temporary, join(directory, reportFile(report.node)));
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
}

/** Passes on the reports whose files have changed. Without names, or if one is gone or illegible, it reads them all. */
export async function rereadReports(directory: string, sink: Sink<HeardReport>, changed?: ReadonlySet<string>) {
  if (!changed) return sink.replace(await readReports(directory));
  for (const name of [...changed].filter((each) => each.endsWith(".json"))) {
    const report = await readReport(directory, name);
    if (!report) return sink.replace(await readReports(directory));
    sink.put(report);
  }
}
