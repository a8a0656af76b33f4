import type { Store } from "./store.js";
import type { Target } from "./target.js";

/** The target of a verb that writes. In a dry run its store cannot. */
export interface Writer extends Target {
  readonly dryRun: boolean;
}

const refuse = () => Promise.reject(new Error("A dry run tried to write."));

function readOnly(store: Store): Store {
  return {
    location: store.location,
    nodes: store.nodes && { ...store.nodes, assign: refuse },
    pods: store.pods,
    testPods: store.testPods && { ...store.testPods, start: refuse, remove: refuse },
    now: store.now.bind(store),
    get: store.get.bind(store),
    list: store.list.bind(store),
    watch: store.watch.bind(store),
    watchAll: store.watchAll.bind(store),
    report: store.report.bind(store),
    reports: store.reports.bind(store),
    watchReports: store.watchReports.bind(store),
    close: store.close.bind(store),
    create: refuse,
    update: refuse,
    remove: refuse,
    putReport: refuse,
  };
}

export function writerFor(
  target: Target,
  {
    dryRun = false,
    message = target.message,
  }: Pick<Target, "message"> & { readonly dryRun?: boolean | undefined } = {},
): Writer {
  const writer = { ...target, dryRun, message: message?.trim() === "" ? undefined : message };
  return dryRun ? { ...writer, store: readOnly(target.store), identity: undefined } : writer;
}
