// Drives a rollout of examples/service.js, with a gate of its own: every replica must still greet politely.
//
//   node examples/own-gate.js fleet '{"greeting": "good morning"}' URL...
import { connect, run, start } from "hashroll/engine";

const [dir, config, ...urls] = process.argv.slice(2);

const manners = {
  name: "manners",
  // A gate that throws has answered "wait", so a replica that cannot be reached passes nothing.
  async judge(question, signal) {
    const greetings = await Promise.all(urls.map(async (url) => (await fetch(url, { signal })).text()));
    return greetings.some((greeting) => greeting.endsWith("!"))
      ? { outcome: "fail", reason: `A replica shouts at ${question.percent}%.` }
      : { outcome: "pass", reason: "Nobody shouts." };
  },
};

const target = await connect({ dir, name: "greeter" });
await start(target, new Map([["config.json", Buffer.from(config)]]), { strategy: { stages: ["1node"], bake: "1s" } });
const { ending, status } = await run(target, { gates: [manners] });
target.store.close();

console.log(ending, status.reason?.message ?? "");
process.exitCode = ending === "promoted" ? 0 : 1;
