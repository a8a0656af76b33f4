import { expect, onTestFinished, test } from "vitest";
import { blankConfigMap } from "../../engine/record/configmap.js";
import { Live } from "../../engine/store/live.js";
import { until } from "../support/processes.js";

const REPORT = { format: 1, node: "node-1", state: "ready", side: "old", version: "1.0.0", everyMs: 30_000 };
const holding = (ref, value) => ({ ...blankConfigMap(ref, "record"), data: { value } });

function watching(keyOf, begin) {
  const stop = new AbortController();
  const live = new Live(keyOf, () => {});
  const done = begin(live, stop.signal);
  onTestFinished(() => (stop.abort(), done));
  return live;
}

/** What `Store` promises. */
export function storeContract({ open }) {
  test("reads what was created, and nothing before", async () => {
    const { store, ref } = await open();
    expect(await store.get(ref)).toBeUndefined();
    const created = await store.create({ ...holding(ref, "é\r\n"), binaryData: { raw: "//4A" } });
    expect(await store.get(ref)).toMatchObject({
      metadata: { ...ref, resourceVersion: created.metadata.resourceVersion },
      data: { value: "é\r\n" },
      binaryData: { raw: "//4A" },
    });
    await expect(store.create(holding(ref, "again"))).rejects.toMatchObject({ code: "already-exists" });
  });

  test("updates and removes only the version that was read", async () => {
    const { store, ref } = await open();
    const first = await store.create(holding(ref, "1"));
    const second = await store.update({ ...first, data: { value: "2" } });
    await expect(store.update({ ...first, data: { value: "3" } })).rejects.toMatchObject({ code: "conflict" });
    await expect(store.update(holding(ref, "3"))).rejects.toMatchObject({ code: "no-version" });
    await expect(store.remove(first)).rejects.toMatchObject({ code: "conflict" });
    expect((await store.get(ref)).data).toEqual({ value: "2" });
    await store.remove(second);
    expect(await store.get(ref)).toBeUndefined();
    await expect(store.update(second)).rejects.toMatchObject({ code: "not-found" });
  });

  test("lets one of many racing writers win", async () => {
    const { store, ref } = await open();
    const race = async (write) => {
      const results = await Promise.allSettled(Array.from({ length: 12 }, (_, index) => write(String(index))));
      const won = results.filter(({ status }) => status === "fulfilled");
      expect(won).toHaveLength(1);
      expect((await store.get(ref)).data).toEqual(won[0].value.data);
      return won[0].value;
    };
    const created = await race((value) => store.create(holding(ref, value)));
    await race((value) => store.update({ ...created, data: { value: `next ${value}` } }));
  });

  test("lists by label", async () => {
    const { store, ref } = await open();
    await store.create({ ...holding(ref, "1"), metadata: { ...ref, labels: { mine: "yes" } } });
    const names = async (...query) => (await store.list(...query)).map(({ metadata }) => metadata.name);
    expect(await names(ref.namespace, "mine")).toEqual([ref.name]);
    expect(await names(undefined, "mine=yes")).toEqual([ref.name]);
    expect(await names(ref.namespace, "mine=no")).toEqual([]);
    expect(await names(ref.namespace)).toContain(ref.name);
  });

  test("watches a record from before it exists until after it is gone", async () => {
    const { store, ref } = await open();
    const live = watching(
      ({ metadata }) => metadata.name,
      (sink, signal) => store.watch(ref, sink, signal),
    );
    const value = () => live.items.get(ref.name)?.data.value;
    await until(() => live.synced, "the first listing");
    expect(value()).toBeUndefined();
    await store.create(holding((await open()).ref, "another record"));
    const first = await store.create(holding(ref, "1"));
    await until(() => value() === "1", "the creation");
    const second = await store.update({ ...first, data: { value: "2" } });
    await until(() => value() === "2", "the update");
    await store.remove(second);
    await until(() => live.items.size === 0, "the removal");
  });

  test("keeps one report per node and record, stamped by its own clock", async () => {
    const [{ store, ref }, other] = [await open(), await open()];
    const live = watching(
      ({ node }) => node,
      (sink, signal) => store.watchReports(ref, sink, signal),
    );
    await store.putReport(ref, REPORT);
    await store.putReport(ref, { ...REPORT, state: "failed" });
    await store.putReport(other.ref, { ...REPORT, node: "node-2" });
    const reports = await store.reports(ref);
    expect(reports).toMatchObject([{ ...REPORT, state: "failed" }]);
    expect(Math.abs(reports[0].heardMs - store.now())).toBeLessThan(30_000);
    expect(await store.report(ref, "node-1")).toEqual(reports[0]);
    expect(await store.report(ref, "node-2")).toBeUndefined();
    await until(() => live.items.get("node-1")?.state === "failed", "the report");
    expect(live.items.size).toBe(1);
  });
}
