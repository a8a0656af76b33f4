// A user's program, which calls the library and prints what it got.
import { readFileSync } from "node:fs";
import * as core from "hashroll";
import * as engine from "hashroll/engine";

const seen = [];
const note = (label, value) => seen.push([label, value]);
const kindsOf = (object) => Object.fromEntries(Object.entries(object).map(([name, value]) => [name, typeof value]));
const filesIn = async (path) => (await engine.readConfigFiles([path])).files;

/** Calls an export, and notes its result or its error. */
async function call(name, ...args) {
  try {
    note(name, await engine[name](...args));
  } catch (error) {
    if (!(error instanceof engine.HashrollError)) throw error;
    note(name, { name: error.name, kind: error.kind, code: error.code, message: error.message, next: error.next });
  }
}

note("hashroll", kindsOf(core));
note("hashroll/engine", kindsOf(engine));
note("EXIT_CODES", engine.EXIT_CODES);
note("LIMITS", kindsOf(engine.LIMITS));

const selection = { salt: 7, percent: 25 };
note("one node", [core.bucket("node-1", 7), core.select("node-1", selection)]);
for (const fleet of [core.Fleet.from(["a", "b", "c"]), core.Fleet.fromBytes(Buffer.from("node-1\r\nnode-2\n"))])
  note("a fleet", [fleet.size, [...fleet.buckets(7)], [...fleet.select(selection)], fleet.count(selection)]);

const [v1, v2, v3] = [await filesIn("v1"), await filesIn("v2"), await filesIn("v3")];
await call("revisionOf", v2);
await call("checkFiles", new Map([["a.json", Buffer.from("{")]]));
await call("lint", await filesIn("risky"), { preset: "kubelet" });
await call("lint", await filesIn("risky"), { preset: "kubelet", allow: ["staticPodPath"] });
await call("parseStrategyFile", readFileSync("careful.yaml"), "careful.yaml");
await call("parseFleetFile", Buffer.from("name,pool\na,gpu\n"), "fleet.csv");
note("install", { items: engine.install({ records: ["gpu"], controller: false }).map(({ kind }) => kind) });

const target = await engine.connect({ dir: "store", name: "web", fleet: [{ name: "node-1", labels: {} }] });
await call("status", target);
await call("init", target, v1, { strategy: { bake: "5m" } });
await call("start", target, v2, { salt: 7, strategy: { stages: ["50%", "100%"] } });
await call("planAll", target);
await call("plan", target, "50%");
await call("advance", target, { to: 50, dryRun: true });
await call("advance", target);
for (const verb of ["pause", "resume", "diff", "rollback", "retry"]) await call(verb, target);
await call("advance", target, { to: "100%" });
await call("promote", target);
await call("undo", target, { salt: 8 });
await call("which", target, "node-1");
await call("history", target);
await call("list", target.store, "kube-system");
await call("assign", target, { nodes: ["node-1"] });

const node = { dir: "store", name: "web", node: "node-1", reportEvery: "200ms" };
await call("runAgent", { ...node, target: "target", state: "state", once: true });
await call("doctor", target);

const stop = new AbortController();
let candidate;
const following = (async () => {
  for await (const update of engine.follow({ ...node, signal: stop.signal })) {
    if (update.side === "new") candidate = { ...update, files: [...update.files.keys()] };
    update.healthy();
  }
})();
let question;
const judge = async (asked) => {
  question = asked;
  return { outcome: "pass", reason: "All is well." };
};
await engine.start(target, v3, { salt: 7, replace: true });
const gates = [{ name: "own", judge }, engine.commandGate("true")];
const { ending, status } = await engine.run(target, { strategy: { stages: ["100%"], bake: "0s" }, gates });
stop.abort();
await following;
note("follow", candidate);
note("run", { ending, phase: status.phase, old: status.old, question });

target.store.close();
console.log(JSON.stringify(seen));
