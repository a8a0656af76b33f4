import { expect, test } from "vitest";
import { Election } from "../../engine/adapters/kubernetes/election.js";
import { unavailable } from "../../engine/base/errors.js";
import { VirtualTime } from "../simulation/virtual-time.js";

/** Candidates for one 12 s Lease, on virtual time. Returns who led when, once `story` has been told. */
async function terms(story) {
  const time = new VirtualTime();
  const log: string[] = [];
  const stops: AbortController[] = [];
  let lease;
  function join(identity: string) {
    const stop = new AbortController();
    const candidate = { cutOff: false, stop: () => stop.abort() };
    async function request({ method, body }) {
      if (candidate.cutOff) throw unavailable("unreachable", "No route.");
      if (method === "GET") return lease ?? Promise.reject(unavailable("not-found", "No Lease."));
      if (body.metadata.resourceVersion !== lease?.metadata.resourceVersion) throw unavailable("conflict", "Changed.");
      lease = { ...body, metadata: { resourceVersion: String(Number(lease?.metadata.resourceVersion ?? 0) + 1) } };
    }
    const client = { request, now: () => time.nowMs };
    const parts = { client, clock: time.clock(() => 0.5), namespace: "n", identity, leaseMs: 12_000, onTrouble() {} };
    void new Election(parts).run(stop.signal, async (term) => {
      log.push(`${time.nowMs / 1000}s ${identity} leads`);
      await time.sleep(Infinity, term);
      log.push(`${time.nowMs / 1000}s ${identity} stops`);
    });
    stops.push(stop);
    return candidate;
  }
  await time.run(story(join, (seconds: number) => time.sleep(seconds * 1000)));
  const told = [...log];
  for (const stop of stops) stop.abort();
  return told;
}

test("of two that start together one leads, for as long as it renews", async () => {
  const story = async (join, sleep) => {
    join("a");
    join("b");
    await sleep(100);
  };
  expect(await terms(story)).toEqual(["0s a leads"]);
});

test("a leader that stops lets go, so the next need not wait for the Lease to run out", async () => {
  const story = async (join, sleep) => {
    const [first] = [join("a"), join("b")];
    await sleep(11);
    first.stop();
    await sleep(30);
  };
  expect(await terms(story)).toEqual(["0s a leads", "11s a stops", "12s b leads"]);
});

test("a leader that is cut off steps down before another takes over, and does not come back over it", async () => {
  const story = async (join, sleep) => {
    const [first] = [join("a"), join("b")];
    await sleep(11);
    first.cutOff = true;
    await sleep(30);
    first.cutOff = false;
    await sleep(30);
  };
  expect(await terms(story)).toEqual(["0s a leads", "16s a stops", expect.stringMatching(/^2[46]s b leads$/)]);
});
