// A few seeds of `npm run bench:churn`, at its higher rate.
import { expect, test } from "vitest";
import { rollOut } from "./churn/rollout.js";

const FLEET = { size: 20, rate: 0.5 };
const SEEDS = [0, 1, 2, 3];

test.for(SEEDS)("a harmless config is promoted while an autoscaler replaces nodes (seed %i)", async (seed) => {
  expect(await rollOut(seed, FLEET, "none")).toMatchObject({ ending: "promoted", exceeded: { inService: false } });
});

test.for(SEEDS)("one that kills its machine is stopped in its first stage (seed %i)", async (seed) => {
  const { ending, stages, reason } = await rollOut(seed, FLEET, "kills the machine");
  // It is a pause if the old side has lost a machine too.
  expect([ending === "promoted", stages, reason]).toEqual([false, 1, expect.stringMatching(/vanished|went down/)]);
});
