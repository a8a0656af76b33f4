import { createHash } from "node:crypto";
import { readdir, realpath, rmdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { OWN_PREFIX, type ConfigMap } from "../../record/configmap.js";
import { formatManifest, parseManifest } from "../../record/manifest.js";
import type { HeardReport, Report } from "../../record/report.js";
import { badInput, HashrollError, messageOf, unavailable } from "../../base/errors.js";
import { DEFAULT_RECORD, isRecordName } from "../../fleet/group.js";
import { parseSelector } from "../../fleet/selector.js";
import { LIMITS } from "../../base/limits.js";
import { decodeText } from "../../base/text.js";
import type { Ref } from "../../record/record.js";
import type { Sink, Store } from "../../store/store.js";
import { hostDisk, ifMissing } from "../host/disk.js";
import { watchDirectory } from "../host/watch-directory.js";
import { replaceLocked } from "./lock.js";
import { readReport, readReports, reportFile, rereadReports, writeReport } from "./reports.js";

const POLL_MS = 1000;
const REPORTS_POLL_MS = 5000;
const versionOf = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex").slice(0, 32);

/**
 * Records as manifests: `DIR/<name>.yaml`, with hashroll's own objects in subdirectories so that `kubectl apply -f DIR`
 * takes the records alone. A version is a digest of the file, so an edit by hand is a conflict like any other.
 */
export class DirectoryStore implements Store {
  readonly location: string;
  readonly nodes = undefined;

  /** A file name has no namespace in it. With `anyNamespace`, a record is used whichever one its manifest gives. */
  constructor(
    private readonly root: string,
    private readonly options: { readonly anyNamespace?: boolean } = {},
  ) {
    this.location = `directory ${root}`;
  }

  now(): number {
    return Date.now();
  }

  async get(ref: Ref): Promise<ConfigMap | undefined> {
    const configMap = await this.read(ref);
    const { namespace = ref.namespace } = configMap?.metadata ?? {};
    if (namespace === ref.namespace || this.options.anyNamespace) return configMap;
    const message = `${this.pathOf(ref.name)} is in the namespace ${namespace}, not ${ref.namespace}.`;
    const next = `Pass -n ${namespace}, or keep each namespace in a directory of its own.`;
    throw badInput("other-namespace", message, { next });
  }

  async list(
    namespace: string | undefined,
    label?: string,
    onBroken?: (ref: Ref, problem: string) => void,
  ): Promise<ConfigMap[]> {
    const folders =
      label === undefined ? [this.root] : [this.root, join(this.root, "revisions"), join(this.root, "state")];
    const names = await this.guard(Promise.all(folders.map((folder) => readdir(folder).catch(ifMissing([])))));
    const read = (name: string) => {
      const ref = { name, namespace: namespace ?? DEFAULT_RECORD.namespace };
      return this.read(ref).catch(async (error: unknown) => {
        if (!(error instanceof HashrollError) || error.kind !== "input") throw error;
        // The directory may hold other manifests, and anything else.
        if (onBroken && (await this.isMeantAsRecord(ref))) onBroken(ref, error.message);
        return undefined;
      });
    };
    const stems = names.flat().flatMap((name) => (name.endsWith(".yaml") ? name.slice(0, -".yaml".length) : []));
    const matches = parseSelector(label ?? "");
    const anywhere = namespace === undefined || this.options.anyNamespace === true;
    return (await Promise.all(stems.filter(isRecordName).map(read)))
      .filter((configMap) => configMap !== undefined)
      .filter(({ metadata }) => matches(metadata.labels ?? {}) && (anywhere || metadata.namespace === namespace));
  }

  create(configMap: ConfigMap): Promise<ConfigMap> {
    return this.write(configMap, undefined);
  }

  async update(configMap: ConfigMap): Promise<ConfigMap> {
    if (!configMap.metadata.resourceVersion) throw badInput("no-version", "An update needs the version that was read.");
    return this.write(configMap, configMap.metadata.resourceVersion);
  }

  remove({ metadata }: ConfigMap): Promise<void> {
    return this.guard(this.replace(metadata.name, undefined, metadata.resourceVersion ?? ""));
  }

  watch(ref: Ref, sink: Sink<ConfigMap>, signal: AbortSignal): Promise<void> {
    const path = this.pathOf(ref.name);
    let last: string | undefined;
    return watchDirectory(dirname(path), POLL_MS, signal, async () => {
      try {
        const file = await this.guard(this.bytesOf(path));
        const version = file ? versionOf(file.bytes) : "";
        if (version === last) return;
        const configMap = await this.get(ref);
        last = configMap?.metadata.resourceVersion ?? "";
        sink.replace(configMap ? [configMap] : []);
      } catch (error) {
        last = undefined;
        sink.trouble(error);
      }
    });
  }

  watchAll(namespace: string | undefined, label: string, sink: Sink<ConfigMap>, signal: AbortSignal): Promise<void> {
    return watchDirectory(this.root, POLL_MS, signal, () =>
      this.list(namespace, label).then(
        (all) => sink.replace(all),
        (error: unknown) => sink.trouble(error),
      ),
    );
  }

  report(ref: Ref, node: string): Promise<HeardReport | undefined> {
    return this.guard(readReport(this.reportsOf(ref), reportFile(node)));
  }

  reports(ref: Ref): Promise<HeardReport[]> {
    return this.guard(readReports(this.reportsOf(ref)));
  }

  watchReports(ref: Ref, sink: Sink<HeardReport>, signal: AbortSignal): Promise<void> {
    const directory = this.reportsOf(ref);
    return watchDirectory(directory, REPORTS_POLL_MS, signal, (changed) =>
      this.guard(rereadReports(directory, sink, changed)).catch((error: unknown) => sink.trouble(error)),
    );
  }

  putReport(ref: Ref, report: Report): Promise<void> {
    return this.guard(writeReport(this.reportsOf(ref), report));
  }

  /** Removes these records' reports, and those of hashroll's own folders that are then empty. */
  async removeReports(refs: readonly Ref[]): Promise<void> {
    for (const ref of refs) await this.guard(hostDisk.remove(this.reportsOf(ref)));
    for (const folder of ["reports", "revisions", "state"]) await rmdir(join(this.root, folder)).catch(() => undefined);
  }

  close(): void {
    // It holds nothing open.
  }

  private pathOf(name: string): string {
    if (name.startsWith(`${OWN_PREFIX}revision.`)) return join(this.root, "revisions", `${name}.yaml`);
    return join(this.root, name.startsWith(OWN_PREFIX) ? "state" : "", `${name}.yaml`);
  }

  private reportsOf(ref: Ref): string {
    return join(this.root, "reports", ref.name);
  }

  private async bytesOf(path: string): ReturnType<typeof hostDisk.read> {
    const size = (await stat(path).catch(ifMissing(undefined)))?.size ?? 0;
    if (size > LIMITS.documentBytes)
      throw badInput("too-large", `${path} is larger than any ConfigMap can be: ${size} bytes.`);
    return hostDisk.read(path).catch(ifMissing(undefined));
  }

  private async read({ name, namespace }: Ref): Promise<ConfigMap | undefined> {
    const path = this.pathOf(name);
    const file = await this.guard(this.bytesOf(path));
    return file && parseManifest(file.bytes, path, { name, namespace, resourceVersion: versionOf(file.bytes) });
  }

  /** For a file that does not parse: it has a record's keys, or nodes have reported on it. */
  private async isMeantAsRecord(ref: Ref): Promise<boolean> {
    const file = await this.bytesOf(this.pathOf(ref.name)).catch(() => undefined);
    const text = file ? decodeText(file.bytes) : "";
    if (/^kind: *(?!["']?configmap)\S/im.test(text)) return false;
    if (/^\s*["']?(percent|rollout\.json|hashroll\.io\/kind)["']?\s*:/m.test(text)) return true;
    return (await hostDisk.kindOf(this.reportsOf(ref))) === "folder";
  }

  private async write(configMap: ConfigMap, expected: string | undefined): Promise<ConfigMap> {
    const bytes = Buffer.from(formatManifest(configMap));
    await this.guard(this.replace(configMap.metadata.name, bytes, expected));
    return { ...configMap, metadata: { ...configMap.metadata, resourceVersion: versionOf(bytes) } };
  }

  private async replace(name: string, content: Uint8Array | undefined, expected: string | undefined): Promise<void> {
    // A manifest that is a link, into a Git checkout say, stays one.
    const path = await realpath(this.pathOf(name)).catch(ifMissing(this.pathOf(name)));
    const conflict = () => unavailable("conflict", `${path} has changed since it was read.`);
    const check = async () => {
      const file = await this.bytesOf(path);
      if (expected === undefined && file) throw unavailable("already-exists", `${path} already exists.`);
      if (expected !== undefined && !file) throw unavailable("not-found", `${path} does not exist.`);
      if (file && versionOf(file.bytes) !== expected) throw conflict();
      return file?.access;
    };
    const access = (await check()) ?? { mode: 0o644 };
    if (!(await replaceLocked(path, content, access, check))) throw conflict();
  }

  private guard<T>(work: Promise<T>): Promise<T> {
    return work.catch((cause: unknown) => {
      if (cause instanceof HashrollError) throw cause;
      throw unavailable("disk", `Cannot use ${this.location}: ${messageOf(cause)}`, { cause });
    });
  }
}
