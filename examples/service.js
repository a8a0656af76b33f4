// A service that takes its config from a record, with no files and no agent.
//
//   echo '{"greeting": "hello"}' > config.json
//   rollout init config.json --dir fleet --name greeter
//   node examples/service.js fleet replica-1
import { createServer } from "node:http";
import { follow } from "hashroll/engine";

const [dir, node] = process.argv.slice(2);
let greeting = "not configured yet";

const server = createServer((request, response) => response.end(greeting));
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/`));

const stop = new AbortController();
process.once("SIGTERM", () => stop.abort()).once("SIGINT", () => stop.abort());

// Without `dir` it follows the cluster that the kubeconfig, or the pod's credentials, lead to.
for await (const update of follow({ dir, name: "greeter", node, signal: stop.signal, reportEvery: "1s" })) {
  try {
    const config = JSON.parse(new TextDecoder().decode(update.files.get("config.json")));
    if (typeof config.greeting !== "string") throw new Error("greeting must be a string");
    greeting = config.greeting;
    update.healthy();
  } catch (error) {
    // The rollout stops, and the next update is the config to go back to.
    update.fail(error.message);
  }
}
server.close().closeAllConnections();
