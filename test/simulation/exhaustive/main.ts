// `npm run explore -- --depth 3 [--part 1/2]` tries every sequence of actions, and `-- --path "A, B"` replays one.
// It stops at the first path that fails, unless it is told to `--keep-going`.
import { parseArgs } from "node:util";
import { Explorer, play } from "./explore.js";

const text = { type: "string" } as const;
const { values } = parseArgs({ options: { depth: text, part: text, path: text, "keep-going": { type: "boolean" } } });

function onFailure(error): void {
  console.error(
    `${values.path ? error.stack : error.message}\nTo replay it: npm run explore -- --path "${error.path.join(", ")}"`,
  );
  if (!values["keep-going"]) process.exit(1);
  process.exitCode = 1;
}

if (values.path === undefined) {
  // Expected errors are many, and nobody reads their stacks.
  Error.stackTraceLimit = 0;
  const [part, parts] = (values.part ?? "1/1").split("/").map(Number);
  const explorer = new Explorer(onFailure);
  await explorer.explore(Number(values.depth ?? 3), { part, parts });
  console.log(JSON.stringify(explorer.counts));
} else {
  await play(values.path.split(", "), ({ session }) => session.requireRest(), console.log).catch(onFailure);
}
