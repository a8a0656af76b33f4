// A node with roots, whose agent makes one pass at a time in this process.
import { runAgent } from "../../engine/index.js";
import { openRecord } from "../agent/records.js";
import { tempDir } from "../support/processes.js";

export const LAYOUT = "hashroll.layout.yaml";

export async function nodeWith(roots, old = {}, agent = {}) {
  const record = await openRecord();
  await record.init(old);
  const settings = { ...record.flags, node: "n1", target: tempDir(), state: tempDir(), once: true, roots, ...agent };
  const pass = (more = {}) => runAgent({ ...settings, probeTimeout: "8s", ...more });
  await pass();
  const offer = async (files, more?) => (await record.offer(files), pass(more));
  const rollback = async () => (await record.rollback(), pass());
  return { record, pass, offer, rollback, state: settings.state };
}

export async function sysctlNode(old?, agent?) {
  const target = tempDir();
  return { ...(await nodeWith({ sysctl: { preset: "sysctl", target } }, old, agent)), target };
}

export const sysctls = (text) => ({ [LAYOUT]: "roots: [sysctl]", "sysctl/50-ours.conf": text });
