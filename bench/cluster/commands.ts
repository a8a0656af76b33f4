import { RECORD_LABEL } from "../../engine/adapters/kubernetes/leases.js";
import { chooseSalt } from "../../engine/fleet/salt.js";
import { init, retry, start, status, VERSION } from "../../engine/index.js";
import { nameDigest } from "../../engine/record/configmap.js";
import { encodeInventory } from "../../engine/record/inventory.js";
import { resolveStrategy } from "../../engine/record/strategy.js";
import { Live } from "../../engine/store/live.js";
import { runProcess, until, type Exit } from "../../test/support/processes.js";
import { filesOf, rollout } from "../../test/support/rollout.js";
import { figure, printTable, verdict } from "../table.js";
import { dropIn, ENV, inParallel, median, timed, withLogLimit, type Stage } from "./stage.js";

const ROUNDS = 7;

function timeOf(run: () => Promise<Exit>): Promise<number> {
  return timed(async () => {
    const { code, stderr } = await run();
    if (code !== 0) throw new Error(stderr);
  });
}

/** Sixty settings, as a kubelet's main config has, and ten kinds of node. */
function inventoryOf(node: string): string {
  const settings = Array.from({ length: 60 }, (_, index): [string[], unknown] => [[`setting${index}`], index]);
  settings.push([["maxPods"], 110 + Number(node.at(-1))]);
  return encodeInventory([
    { name: "kubelet", preset: "kubelet", layers: [{ source: "config.yaml", kind: "base", settings }], unmanaged: [] },
  ]);
}

export async function commands({ cluster, target, nodes, setPercent }: Stage): Promise<void> {
  const { store, ref } = target;
  const report = { format: 1, state: "ready", side: "old", version: VERSION, everyMs: 600_000 } as const;
  async function recordWith(name: string, candidate: string) {
    const other = { ...target, ref: { ...ref, name } };
    await init(other, filesOf({ "50-tuning.conf": dropIn(110) }), { selector: "kubernetes.io/hostname" });
    await start(other, filesOf({ "50-tuning.conf": candidate }));
    return other.ref;
  }
  // The stage's own candidate raises maxPods.
  const others = [await recordWith("plain", withLogLimit(dropIn(110))), await recordWith("lower", dropIn(100))];
  const { revision } = (await status(target)).old;
  for (const each of [ref, ...others])
    await inParallel(nodes, ({ name }) =>
      store.putReport(each, { ...report, node: name, revision, inventory: inventoryOf(name) }),
    );

  const ours = (line: string) =>
    timeOf(() => rollout(line.split(" "), { env: { ...ENV, KUBECONFIG: cluster.kubeconfig } }));
  const kubectl = (line: string) => timeOf(() => cluster.kubectl(line.split(" ")));
  const getNodes = () => kubectl("get nodes");
  const { stages, spread } = resolveStrategy({});
  const search = () =>
    timed(() =>
      chooseSalt(
        nodes,
        stages.map(({ share }) => share),
        spread,
        1,
      ),
    );

  const stop = new AbortController();
  let writtenMs = 0;
  const record = new Live<{ data?: Readonly<Record<string, string>> | undefined }>(
    () => "",
    () => (writtenMs = performance.now()),
  );
  void store.watch(ref, record, stop.signal);
  async function untilRolledBack() {
    await setPercent("25");
    await until(() => record.items.get("")?.data?.percent === "25", "the watch");
    const beganMs = performance.now();
    await ours("rollback");
    const tookMs = writtenMs - beganMs;
    await retry(target);
    return tookMs;
  }
  let patches = 0;
  const patch = () => kubectl(`-n kube-system patch configmap kubelet-default -p {"data":{"n":"${patches++}"}}`);

  const pairs = [
    ["`plan`", () => ours("plan --name plain"), "`kubectl get nodes`", getNodes, 0.6],
    ["`plan` of a higher `maxPods`", () => ours("plan"), "`kubectl get nodes`", getNodes, 1.2],
    ["`plan` of a lower `maxPods`", () => ours("plan --name lower"), "`kubectl get nodes`", getNodes, 1.2],
    ["The salt search", search, "`kubectl get nodes`", getNodes, 1],
    [
      "`status`",
      () => ours("status"),
      "The same, and `kubectl get leases`",
      async () =>
        (await getNodes()) + (await kubectl(`-n kube-system get leases -l ${RECORD_LABEL}=${nameDigest(ref.name)}`)),
      1,
    ],
    ["`inventory`", () => ours("inventory"), "`rollout status`", () => ours("status"), 1],
    ["`rollback`, until a watch sees it", untilRolledBack, "`kubectl patch configmap`", patch, 1.5],
    [
      "`--help`",
      () => ours("--help"),
      "An empty Node.js process",
      () => timeOf(() => runProcess(process.execPath, ["-e", ""], { env: ENV })),
      2,
    ],
  ] as const;
  const rows = [];
  for (const [name, run, peer, runPeer, most] of pairs) {
    const [own, theirs]: [number[], number[]] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      own.push(await run());
      theirs.push(await runPeer());
    }
    const ratio = median(own) / median(theirs);
    rows.push([
      name,
      figure(median(own)),
      peer,
      figure(median(theirs)),
      `${figure(ratio)}x`,
      verdict(`${most}x`, ratio <= most),
    ]);
  }
  stop.abort();
  printTable("Commands", ["Command", "ms", "Against", "ms", "Time taken", "Target"], rows);
}
