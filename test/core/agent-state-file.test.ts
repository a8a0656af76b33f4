// An agent that cannot use its state file loses none of the node's original files.
import { describe, expect, test } from "vitest";
import { onNode } from "./node.js";

const OWN = { "main.conf": "own", "sub/own.conf": "own" };
const V1 = { "main.conf": "v1", "sub/own.conf": "v1", "new/added.conf": "v1" };

/** The node runs V1 over its own files, and its agent is stopped. `story` gets the state, parsed. */
const stoppedOnV1 = (story) =>
  onNode(async (node) => {
    await node.disk.makeDirectory("/target/sub");
    for (const [name, text] of Object.entries(OWN)) node.put(name, text);
    await node.init({});
    await node.start();
    await node.promote(V1);
    node.process.kill();
    await story(node, JSON.parse(node.files("/state")["state.json"]));
  });

describe("state from a later release", () => {
  test.for([{ format: 2 }, { afterOwed: { since: 1 } }])("is kept, and the node holds and says why: %j", (later) =>
    stoppedOnV1(async (node, state) => {
      node.put("state.json", JSON.stringify({ ...state, ...later }), "/state");
      const before = node.files("/state");
      await node.start();
      await node.offer({ "main.conf": "v2" });
      expect(await node.report()).toMatchObject({
        state: "holding",
        reason: "too-new",
        message: expect.stringMatching(/later release.*Upgrade this agent/),
      });
      expect(await node.agent().once()).toMatchObject({ outcome: "holding" });
      expect([node.files(), node.files("/state")]).toEqual([V1, before]);
    }),
  );

  test("keeps the fields that this release does not know", () =>
    stoppedOnV1(async (node, state) => {
      node.put("state.json", JSON.stringify({ ...state, later: [1] }), "/state");
      await node.start();
      await node.promote({});
      expect([node.files(), JSON.parse(node.files("/state")["state.json"]).later]).toEqual([OWN, [1]]);
    }));
});

describe("state that was set aside as damaged", () => {
  const setAside = (node, state) => node.put("state.json.damaged", JSON.stringify(state), "/state");
  const AN_OLDER_AGENT = {
    "did nothing more": async () => {},
    "joined again": (node) => node.start(),
    "went on to another side": async (node) => {
      await node.offer({ "main.conf": "v2" });
      await node.start();
      await node.promote();
    },
  };

  test.for(Object.keys(AN_OLDER_AGENT))("gives back the originals, if the agent then %s", (what) =>
    stoppedOnV1(async (node, state) => {
      node.disk.wipe("/state");
      await AN_OLDER_AGENT[what](node);
      setAside(node, state);
      const loads = node.loads.length;
      await node.start();
      await node.sleep();
      expect(node.loads).toHaveLength(loads);
      await node.promote({});
      await node.start();
      await node.promote({ other: "x" });
      expect([node.files(), node.disk.foldersIn("/target")]).toEqual([{ ...OWN, other: "x" }, ["sub"]]);
    }),
  );

  test("does not take a file that a person has written since", () =>
    stoppedOnV1(async (node, state) => {
      node.disk.wipe("/state");
      setAside(node, state);
      node.put("new/added.conf", "by hand");
      await node.start();
      await node.promote({});
      expect(node.files()).toEqual({ ...OWN, "new/added.conf": "by hand" });
    }));

  test("gives them back where only a cached side is damaged", () =>
    stoppedOnV1(async (node, state) => {
      state.sides[0].files.push({ name: "stray", bytes: "" });
      node.put("state.json", JSON.stringify(state), "/state");
      await node.start();
      await node.promote({});
      expect(node.files()).toEqual(OWN);
    }));
});
