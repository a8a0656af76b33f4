// `npm run simulate -- --seeds 10000 [--from 0]` runs many seeds, and `-- --seed N` replays one, step by step.
// It stops at the first seed that fails, unless it is told to `--keep-going`. `--only waves` or `--only hasDrains` skips
// the seeds that have another story, or lack that trait.
import { parseArgs } from "node:util";
import { simulate } from "./simulate.js";
import { World } from "./world.js";

const text = { type: "string" } as const;
const { values } = parseArgs({
  options: { seeds: text, from: text, seed: text, only: text, "keep-going": { type: "boolean" } },
});
const replay = values.seed !== undefined;
const [from, count] = replay ? [Number(values.seed), 1] : [Number(values.from ?? 0), Number(values.seeds ?? 200)];

// Expected errors are many, and nobody reads their stacks.
if (!replay) Error.stackTraceLimit = 0;

function hasTrait(seed: number, trait: string): boolean {
  const { shape } = new World(seed);
  return shape.story === trait || Boolean(shape[trait]);
}

const totals = { seeds: 0 };
for (let seed = from; seed < from + count; seed++) {
  if (values.only !== undefined && !hasTrait(seed, values.only)) continue;
  try {
    const counts = await simulate(seed, replay ? console.log : undefined);
    for (const [name, value] of Object.entries({ seeds: 1, ...counts })) totals[name] = (totals[name] ?? 0) + value;
  } catch (error) {
    console.error(`${replay ? error.stack : error.message}\nTo replay it: npm run simulate -- --seed ${seed}`);
    if (!values["keep-going"]) process.exit(1);
    process.exitCode = 1;
  }
}
console.log(JSON.stringify(totals));
