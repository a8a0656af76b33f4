// What the webhook is told, on virtual time.
import { expect, test } from "vitest";
import { webhookSender } from "../../engine/app/webhook.js";
import { announce } from "../../engine/controller/announce.js";
import { Delivery, UNACCEPTABLE } from "../../engine/controller/delivery.js";
import * as engine from "../../engine/index.js";
import { filesOf } from "../support/rollout.js";
import { startWebhook } from "../support/webhook.js";
import { inWorld, MINUTE } from "./world.js";

const BRIEF = { stages: [50, 100], bake: "10s" };

/** A receiver, and announcers that share nothing but it and the store. */
function listen({ target: { store, clock }, sleep }) {
  const receiver = { got: [], log: [], answer: (() => undefined) as (notice) => unknown };
  const send = async (notice) => {
    await receiver.answer(notice);
    receiver.got.push(notice);
  };
  function lead() {
    const stop = new AbortController();
    const delivery = new Delivery(send, clock, (message) => receiver.log.push(message));
    const notify = ({ message }) => receiver.log.push(message);
    const ended = announce({ store, clock, namespaces: [undefined], delivery, notify, signal: stop.signal });
    return { delivery, stop: () => (stop.abort(), ended) };
  }
  const leadBriefly = async () => {
    const leader = lead();
    await sleep(MINUTE);
    await leader.stop();
  };
  return { receiver, lead, leadBriefly, told: () => receiver.got.map(({ event, percent }) => `${event} ${percent}`) };
}

const down = () => Promise.reject(new Error("it is down"));

test("what happens while the receiver or the controller is down arrives later, once each and in order", () =>
  inWorld({ size: 4 }, async (world) => {
    const { receiver, lead, leadBriefly, told } = listen(world);
    await leadBriefly();
    receiver.answer = down;
    const first = lead();
    await world.start(BRIEF);
    // So many that the record moves the first of them to its history.
    for (let round = 0; round < 30; round++) for (const verb of [engine.pause, engine.resume]) await verb(world.target);
    expect((await world.run()).ending).toBe("promoted");
    expect([told(), first.delivery.isFailing]).toEqual([["init 0"], true]);
    expect(receiver.log).toEqual(["A notice was not delivered, and will be tried again: it is down"]);
    await first.stop();

    await engine.undo(world.target);
    receiver.answer = () => undefined;
    await leadBriefly();
    await leadBriefly();
    expect(told()).toEqual(await world.events());
    expect(new Set(receiver.got.map(({ id }) => id)).size).toBe(told().length);
  }));

test("an event whose answer was lost is sent again under the same id, by the next leader too", () =>
  inWorld({ size: 1 }, async (world) => {
    const { receiver, leadBriefly } = listen(world);
    receiver.answer = (notice) => (receiver.got.push(notice), down());
    await leadBriefly();
    const [first, ...repeats] = receiver.got.splice(0);
    receiver.answer = () => undefined;
    await leadBriefly();
    expect([repeats.at(-1), ...receiver.got]).toEqual([first, first]);
  }));

test("an event that the receiver will never take does not hold up the next", () =>
  inWorld({ size: 1 }, async (world) => {
    const { receiver, leadBriefly, told } = listen(world);
    receiver.answer = ({ event }) => event === "init" && Promise.reject(engine.unavailable(UNACCEPTABLE, "400"));
    await world.start();
    await leadBriefly();
    expect([told(), receiver.log]).toEqual([["start 0"], [expect.stringContaining("was dropped")]]);
  }));

test.for(["a driver", "a person"])("a rollback by %s names the failed node", (who) =>
  inWorld({ size: 4, onNew: (name) => (name === "node-2" ? "fail" : undefined) }, async (world) => {
    const { receiver, leadBriefly } = listen(world);
    await world.start(BRIEF);
    if (who === "a driver") await world.run();
    else {
      await engine.advance(world.target, { to: 100 });
      await world.sleep(MINUTE);
      await engine.rollback(world.target, { message: "It crashes." });
    }
    await leadBriefly();
    const rollback = receiver.got.find(({ event }) => event === "rollback");
    expect(rollback).toMatchObject({ level: "warn", by: "test", failedNodes: ["node-2"] });
    expect(rollback.message).toMatch(/crash/);
  }),
);

test("a percentage that is patched in is told of once, though it logs no event", () =>
  inWorld({ size: 2 }, async (world) => {
    const { leadBriefly, told } = listen(world);
    await world.start();
    await engine.advance(world.target, { to: 100 });
    const stored = await world.store.get(world.target.ref);
    await world.store.update({ ...stored, data: { ...stored.data, percent: "0" } });
    await leadBriefly();
    await leadBriefly();
    expect(told()).toEqual(["init 0", "start 0", "advance 100", "patched 0"]);
  }));

test("it begins a day back, and follows a record that is made anew", () =>
  inWorld({ size: 0 }, async (world) => {
    const { leadBriefly, told } = listen(world);
    await world.sleep(25 * 60 * MINUTE);
    await world.start();
    await leadBriefly();
    await world.store.remove(await world.store.get(world.target.ref));
    await engine.init(world.target, filesOf({ a: "old" }), { force: true });
    await leadBriefly();
    expect(told()).toEqual(["start 0", "init 0"]);
  }));

const ROLLBACK = {
  ...{ level: "warn", event: "rollback", id: "1", at: "2030-01-07T00:00:00.000Z", revision: "ab12", percent: 0 },
  ...{ message: "Rolling ab12 back to 0%. <!channel> & co", by: "ana", failedNodes: ["n1", "n2"] },
} as const;
const post = (url) =>
  webhookSender(new URL(url), "prod")({ ...ROLLBACK, about: engine.DEFAULT_RECORD }, new AbortController().signal);

test("the body has the facts, and a text for chat in which users' words are not markup", async () => {
  const { url, received } = await startWebhook();
  await post(url);
  const text =
    "[prod] kube-system/kubelet-default: Rolling ab12 back to 0%. &lt;!channel&gt; &amp; co\nFailed on n1, n2.\nBy ana.";
  expect(received).toEqual([{ ...ROLLBACK, ...engine.DEFAULT_RECORD, cluster: "prod", text }]);
});

test.for([
  [400, UNACCEPTABLE],
  [404, "webhook"],
  [429, "webhook"],
  [503, "webhook"],
])("an answer of %i is an error with the code %s", async ([status, code]) => {
  await expect(post((await startWebhook(status)).url)).rejects.toMatchObject({ code });
});
