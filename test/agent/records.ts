import { randomUUID } from "node:crypto";
import { onTestFinished } from "vitest";
import { fieldsToAllow } from "../../engine/format.js";
import * as engine from "../../engine/index.js";
import { stage } from "../../engine/operations/start.js";
import { newAgent, type Flags, type TestAgent } from "../support/agents.js";
import { tempDir } from "../support/processes.js";
import { filesOf } from "../support/rollout.js";

export type Texts = Record<string, string | Uint8Array>;
export type TestRecord = Awaited<ReturnType<typeof openRecord>>;

export const [V1, V2, V3] = [{ "app.conf": "v1" }, { "app.conf": "v2" }, { "app.conf": "v3" }];
export const revisionOf = (files: Texts) => engine.revisionOf(filesOf(files));

/** A record for one test, in a directory of its own unless told, and moved as an operator would. It does not exist yet. */
export async function openRecord(options: engine.ConnectOptions = {}, atEnd = onTestFinished) {
  const where = {
    name: `record-${randomUUID().slice(0, 8)}`,
    ...(options.kubeconfig === undefined && { dir: tempDir("store") }),
    ...options,
  };
  const target = await engine.connect(where);
  const { store, ref } = target;
  atEnd(() => store.close());
  const { name, namespace, dir, kubeconfig } = where;
  const flags = { name, namespace, dir, kubeconfig };
  const advance = (to: number) => engine.advance(target, { to: String(to), force: true, now: true });

  /** Changes the ConfigMap's keys by hand. */
  async function edit(change: (data: Record<string, string>) => void) {
    const configMap = (await store.get(ref))!;
    const data = { ...configMap.data };
    change(data);
    await store.update({ ...configMap, data });
  }

  return {
    target,
    flags,
    advance,
    edit,
    editMeta: (patch: object) =>
      edit((data) => (data["rollout.json"] = JSON.stringify({ ...JSON.parse(data["rollout.json"]!), ...patch }))),
    init(files: Texts, more?: engine.InitOptions) {
      const allow = fieldsToAllow(engine.lint(filesOf(files)));
      return engine.init(target, filesOf(files), { allow, ...more });
    },
    /** Starts a candidate and takes it to `percent`. It is not linted, since agents must not count on that. */
    async offer(files: Texts, percent = 100, more?: engine.StartOptions) {
      await stage(target, filesOf(files), { replace: true, now: true, ...more }, "start");
      if (percent > 0) await advance(percent);
    },
    rollback: () => engine.rollback(target, { paced: false }),
    promote: () => engine.promote(target, { force: true }),
    remove: async () => store.remove((await store.get(ref))!),
    /** Returns a function that puts the record back as it is now. */
    async backUp() {
      const { data } = (await store.get(ref))!;
      return async () => void (await store.update({ ...(await store.get(ref))!, data: data! }));
    },

    /** A node that follows it, whose agent has not been started and ends with the test. */
    node(node = "node-1", more: Flags = {}, home?: string) {
      const agent = newAgent(node, { ...flags, ...more }, home);
      atEnd(async () => void (await agent.stop("SIGKILL")));
      return agent;
    },
    report: (agent: { name: string }) => store.report(ref, agent.name),
    /** Waits for a report that has these fields, and returns it. */
    untilReported(agent: TestAgent, fields: Record<string, unknown>, timeoutMs?: number) {
      const check = async () => {
        const report = await store.report(ref, agent.name);
        if (report && Object.entries(fields).every(([key, value]) => Reflect.get(report, key) === value)) return report;
        throw new Error(JSON.stringify(report));
      };
      return agent.until(check, `a report of ${JSON.stringify(fields)}`, timeoutMs);
    },
  };
}

/** A record whose old side is `files`, and a node that one pass has put on it. */
export async function settledNode(files: Texts = V1, flags: Flags = {}, atEnd = onTestFinished) {
  const record = await openRecord({}, atEnd);
  await record.init(files);
  const node = record.node("node-1", flags);
  const { code, stderr } = await node.once();
  if (code !== 0) throw new Error(`The first pass exited with ${code}: ${stderr}`);
  return { record, node };
}
