import { beforeAll, expect, test } from "vitest";
import { freePort } from "../support/processes.js";
import { workdir } from "./workdir.js";

const schema = { type: "object", properties: { workers: { type: "integer" } }, additionalProperties: false };
let place;
beforeAll(async () => {
  const server = `https://127.0.0.1:${await freePort()}`;
  place = workdir({
    "broken/app.yaml": "workers: [1\n",
    "broken-json/app.json": '{"workers": 1,}',
    "mistyped/app.yaml": "workers: many\n",
    "schema.json": JSON.stringify(schema),
    "large/data": "x".repeat(1_100_000),
    "spaced/my app.yaml": "a: 1\n",
    "strategy.yaml": "stage: [1, 100]\n",
    "nobody.kubeconfig": JSON.stringify({
      "current-context": "gone",
      contexts: [{ name: "gone", context: { cluster: "gone" } }],
      clusters: [{ name: "gone", cluster: { server } }],
    }),
  });
  await place.json("init old");
  await place.json("start new");
});

test.concurrent.each([
  ["advance --to 120%", 2, /"120%" is not a percentage/],
  ["advance --to 1.00001", 2, /at most four decimals/],
  ["advance --to=-5", 2, /"-5" is not a percentage/],
  ["advance --to 1,000", 2, /"1,000" is not a percentage/],
  ["advance --to 3nodes", 3, /fleet is not known/],
  ["advance --too 5", 2, /Did you mean --to/],
  ["start broken", 2, /app\.yaml does not parse as YAML/],
  ["start broken-json", 2, /app\.json does not parse/],
  ["start mistyped --schema schema.json", 2, /app\.yaml.*workers/],
  ["start large", 2, /1,048,576/],
  ["start spaced", 2, /my app\.yaml/],
  ["start absent", 2, /absent/],
  ["start new --salt 4294967296", 2, /salt/],
  ["start new --stages 1,12,5%", 2, /12\.5%/],
  ["start new --bake 10", 2, /with a unit/],
  ["start new --strategy strategy.yaml", 2, /unknown key "stage"/],
  ["start new --fleet absent.txt", 2, /absent\.txt/],
  ["start new --name ../escape", 2, /cannot name a record/],
  ["undo --revision abcdef", 2, /No stored revision/],
  ["status --name other", 1, /no record/i],
  ["status --kubeconfig absent.kubeconfig", 2, /absent\.kubeconfig/],
  ["status --context any", 2, /kubeconfig/i],
  ["advance --kubeconfig nobody.kubeconfig", 1, /127\.0\.0\.1/],
])("rollout %s: exit %i, one message and no write", async (line, code, message) => {
  const before = place.text();
  const result = await place.run(line);
  expect(result).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(message) });
  expect(result.stderr).toMatch(/^error: [^]*\nnext: .+\n$/);
  expect(result.stderr.match(/^error: /gm)).toHaveLength(1);
  expect(result.stderr).not.toMatch(/^\s+at /m);
  expect(place.text()).toBe(before);
});

test("with --json an error is JSON too", async () => {
  expect((await place.run("promote --json")).json).toEqual({
    error: { kind: "refused", code: "not-complete", message: expect.any(String), next: "rollout advance --to 100%" },
  });
});
