// What `doctor` can tell from any store: the record, its agents, and where Nodes point.
import { listSome, plural, shellWord } from "../base/text.js";
import { HashrollError } from "../base/errors.js";
import { DEFAULT_RECORD, groupOf } from "../fleet/group.js";
import { GROUP_KEY, type FleetNode } from "../fleet/node.js";
import { detailOf, namesOf } from "../health/node-health.js";
import { formatRef, oldSideIsLost, type Ref, type RolloutRecord } from "../record/record.js";
import { requireSeals } from "../record/transitions.js";
import { describeOutsiders, type FleetHealth } from "../health/fleet-health.js";
import { LOST_OLD_SIDE } from "../status/status.js";
import { observe } from "./observe.js";
import { load, type Target } from "../store/target.js";
import { VERSION } from "../base/version.js";

export interface Check {
  readonly check: string;
  readonly ok: boolean;
  readonly message: string;
  readonly fix: string | null;
}

interface Checkup {
  readonly checks: Check[];
  /** The Nodes, if they could be read, so that other checks need not list them again. */
  readonly listed?: FleetNode[] | undefined;
}

/** Without its earlier flags, install would put the agents back on the default distribution and record. */
export const REINSTALL =
  "Install again, with every flag of any earlier install: rollout install --image IMAGE | kubectl apply -f -";

export const sound = (check: string, message: string): Check => ({ check, ok: true, message, fix: null });
export const unsound = (check: string, message: string, fix: string): Check => ({ check, ok: false, message, fix });

/** An expected error is a finding. A server that cannot be reached is not: then nothing can be checked. */
export async function attempt(check: string, work: () => Promise<Check[]>): Promise<Check[]> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof HashrollError) || error.code === "unreachable") throw error;
    return [unsound(check, error.message, error.next ?? "rollout status")];
  }
}

function agentChecks(target: Target, health: FleetHealth | undefined): Check[] {
  const joining = target.store.nodes ? "rollout assign NODE" : "rollout agent --help";
  if (!health?.nodes.length) return [unsound("agents", "The fleet is empty.", joining)];
  const { nodes, outsiders } = health;
  const who = (some: typeof nodes) => `${plural(some.length, "node")} (${listSome(namesOf(some))})`;
  const silent = nodes.filter(({ state }) => state === "silent");
  const stuck = nodes.filter(({ state }) => state === "holding" || state === "unhealthy" || state === "failed");
  const outdated = nodes.filter(
    ({ report }) => report && report.version.localeCompare(VERSION, "en", { numeric: true }) < 0,
  );
  const [first] = stuck;
  const deploying = target.store.nodes ? REINSTALL : "See: rollout agent --help";
  const problems: Check[] = [];
  const found = (message: string, fix: string) => problems.push(unsound("agents", message, fix));
  if (silent.length > 0) found(`No agent is reporting on ${who(silent)}.`, `Read its log, or start it. ${deploying}`);
  if (first) {
    const detail = detailOf(first, target.store.now());
    found(`Not on their side: ${who(stuck)}. ${detail}`, `rollout which ${shellWord(first.node.name)}`);
  }
  const unread = nodes.filter(({ report }) => report?.unread !== undefined);
  if (unread.length > 0)
    found(`The kubelet does not read the agent's directory on ${who(unread)}.`, unread[0]?.report?.unread ?? "");
  if (outdated.length > 0) found(`The agent is older than ${VERSION} on ${who(outdated)}.`, `Upgrade it. ${deploying}`);
  if (outsiders.length > 0) found(describeOutsiders(outsiders), "Add them to the fleet, or stop them.");
  if (problems.length > 0) return problems;
  return [sound("agents", `${plural(nodes.length, "agent")} reporting, and none is missing.`)];
}

async function groupChecks({ store }: Target, nodes: readonly FleetNode[]): Promise<Check[]> {
  const groups = new Map<string, { ref: Ref | undefined; names: string[] }>();
  for (const node of nodes) {
    const ref = groupOf(node);
    const key = ref ? formatRef(ref) : "";
    const group = groups.get(key) ?? { ref, names: [] };
    groups.set(key, group);
    group.names.push(node.name);
  }
  const problems: Check[] = [];
  for (const [key, { ref, names }] of groups) {
    const who = `${plural(names.length, "Node")} (${listSome(names)})`;
    const repoint = `rollout assign --name GROUP ${names[0] ?? ""}`;
    const check = async () => {
      if (!ref) return [unsound("groups", `${GROUP_KEY} names no record on ${who}.`, repoint)];
      if (await store.get(ref)) return [];
      const create = `rollout init --namespace ${ref.namespace} --name ${ref.name}`;
      const fix = key === formatRef(DEFAULT_RECORD) ? create : `${create} --group, or ${repoint}`;
      return [unsound("groups", `${key} does not exist, and is the record of ${who}.`, fix)];
    };
    problems.push(...(await attempt("groups", check)));
  }
  return problems.length > 0 ? problems : [sound("groups", "Every Node points to a record that exists.")];
}

const SECONDS_TO_HEAR = 10;

/** `doctor` is often typed straight after `init`, when some agents still say that there is no record. */
async function observeOnceHeard(target: Target, record: RolloutRecord) {
  for (let waited = 0; ; waited++) {
    const observed = await observe(target, record);
    const isBehind = observed.health?.nodes.some(
      ({ state, report }) => state === "holding" && report?.reason === "no-record",
    );
    if (!isBehind || waited === SECONDS_TO_HEAR) return observed;
    await target.clock.sleep(1000);
  }
}

export async function checkup(target: Target): Promise<Checkup> {
  const { store, ref } = target;
  let listed: FleetNode[] | undefined;
  const own = await attempt("record", async () => {
    const { record } = await load(target);
    requireSeals(record);
    const agents = await attempt("agents", async () => {
      const { fleet, health } = await observeOnceHeard(target, record);
      const { nodes } = fleet.cluster;
      if (nodes.listed) listed = [...nodes.items.values()];
      return agentChecks(target, health);
    });
    const check = oldSideIsLost(record)
      ? unsound("record", LOST_OLD_SIDE, "rollout run")
      : sound("record", `${formatRef(ref)} is sound.`);
    return [check, ...agents];
  });
  const source = store.nodes;
  if (!source) return { checks: own };
  const groups = await attempt("groups", async () => {
    listed ??= await source.list();
    return groupChecks(target, listed);
  });
  return { checks: [...own, ...groups], listed };
}
