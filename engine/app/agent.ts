// The agent and the follower, put together from the parts of a real machine.
import { resolve, sep } from "node:path";
import { Agent, type AgentEvent, type DrainParts, type PassResult } from "../agent/agent.js";
import { followSource, type Update } from "../agent/follow.js";
import type { Root } from "../agent/roots.js";
import { stateDirOf } from "../agent/workspace.js";
import { scoped } from "../base/clock.js";
import { badInput, HashrollError, messageOf, unavailable } from "../base/errors.js";
import { TARGET } from "../layout/node-files.js";
import type { Preset } from "../presets/preset.js";
import type { Service } from "../presets/service.js";
import { parseDuration } from "../base/duration.js";
import { defineRoots, presetOfTarget, type DefinedRoot } from "./agent-roots.js";
import type { AgentSettings } from "./agent-settings.js";
import { systemClock } from "../adapters/host/clock.js";
import { hostDisk, replaceFile } from "../adapters/host/disk.js";
import { hookService } from "../adapters/host/hooks.js";
import { httpRequest } from "../adapters/host/http.js";
import { bootedRecently, bootId, claimStateDir, freshForMs, UNKNOWN_BOOT } from "../adapters/host/machine.js";
import { liftWhenConfigured } from "../adapters/kubernetes/startup-taint.js";
import { describeMachine, type GivenLabels } from "./node-facts.js";
import { intervalMs, linkNode, type NodeLink, type SourceOptions } from "./node-link.js";
import { trackReadiness } from "./readiness.js";
import { runGuarded } from "./reboot-guard.js";
import { retireAgent } from "./retire-agent.js";
import { inventoryTaker } from "./take-inventory.js";

export interface AgentOptions extends AgentSettings {
  /** One pass, then return how it ended. */
  readonly once?: boolean | undefined;
  /** One pass before the service has started: write the files, with no reload or probe. */
  readonly boot?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onEvent?: ((event: AgentEvent) => void) | undefined;
}

function directoriesOf({ target, state }: AgentSettings): { targetDir: string; stateDir: string } {
  if (!target || !state) {
    throw badInput("usage", `The agent needs ${target ? "--state" : "--target"} DIR.`, {
      next: "rollout agent --help",
    });
  }
  const [targetDir, stateDir] = [resolve(target), resolve(state)];
  // A service that reads its directory to any depth, as the kubelet does, would load staged files.
  if ((stateDir + sep).startsWith(targetDir + sep))
    throw badInput("usage", "The state directory must be outside the target directory.");
  return { targetDir, stateDir };
}

/** Just after a boot, a pass of the reboot guard may have the state directory for this long. */
const GUARD_PASS_MS = 120_000;

type Emit = (event: AgentEvent) => void;
const warning = (message: string): AgentEvent => ({ level: "warn", event: "state", message });

async function identifyBoot({ reboot }: AgentOptions): Promise<string> {
  const id = await bootId();
  if (reboot === undefined || id !== UNKNOWN_BOOT) return id;
  throw badInput("usage", "This system does not tell one boot from the next, so --reboot would never end.");
}

function drainPartsOf({ before }: AgentOptions, { send, readMark }: NodeLink, timeoutMs: number): DrainParts {
  const freshUntilMs = systemClock.elapsedMs() + freshForMs();
  if (readMark) return { drainedBy: "driver", readMark, timeoutMs, freshUntilMs };
  // An agent that reads a mount and has no credentials is on a cluster, and cannot ask it for anything.
  const isCutOff = !send && before === undefined;
  return { drainedBy: isCutOff ? "nobody" : "hooks", timeoutMs, freshUntilMs };
}

async function buildAgent(
  options: AgentOptions,
  preset: Preset | undefined,
  link: NodeLink,
  emit: Emit,
  onRetired: () => void,
) {
  const { join = "apply", drift = "repair" } = options;
  const { targetDir, stateDir } = directoriesOf(options);
  const { node, client } = link;
  const defined = await defineRoots(options, targetDir, stateDir);
  // One deadline serves every root's probe, so unless it is given, it is the longest that any of their presets asks for.
  const timeouts = [preset?.agentDefaults.probeTimeout ?? "10s", ...defined.flatMap((root) => root.probeTimeout ?? [])];
  const probeTimeoutMs = Math.max(
    ...(options.probeTimeout === undefined ? timeouts : [String(options.probeTimeout)]).map(parseDuration),
  );
  const hookTimeoutMs = parseDuration(String(options.hookTimeout ?? "1m"));
  const drainTimeoutMs = parseDuration(String(options.drainTimeout ?? "15m"));

  async function serviceOf(root: Omit<DefinedRoot, "probeTimeout">): Promise<Service> {
    const { directory } = root;
    const hooks = hookService(root.settings, {
      node,
      targetDir: directory,
      probeTimeoutMs,
      hookTimeoutMs,
      drainTimeoutMs,
    });
    const service = await root.preset?.service(hooks, {
      node,
      targetDir: directory,
      stateDir: stateDirOf(stateDir, root.name),
      allowFields: options.allowFields ?? [],
      readBack: options.readBack ?? true,
      probeTimeoutMs,
      clock: systemClock,
      credentials: client && (() => client.connection.credentials()),
      httpGet: (url, timeoutMs, signal) => httpRequest(url, { timeoutMs, maxBytes: 1024, signal }),
      replaceFile,
      warn: (message) => emit(warning(message)),
    });
    return service ?? hooks;
  }
  const service = await serviceOf({ name: TARGET, directory: targetDir, preset, settings: options });
  const roots = new Map<string, Root>();
  for (const root of defined) roots.set(root.name, { directory: root.directory, service: await serviceOf(root) });

  const listed = [
    { name: TARGET, directory: targetDir, preset, presetName: options.preset },
    ...defined.map((root) => ({ ...root, presetName: root.settings.preset })),
  ];

  // Where the agent is a pod, a test pod runs the agent's own image.
  const hasPreset = listed.some((root) => root.preset);
  const needsSandboxImage =
    hasPreset && client !== undefined && !options.once && !options.boot && !process.env.KUBERNETES_SERVICE_HOST;
  const withPresets = defined.flatMap(({ name, settings }) =>
    settings.preset ? [[name, settings.preset] as const] : [],
  );
  const presets = defined.length > 0 ? Object.fromEntries(withPresets) : undefined;
  const autoJoin = bootedRecently() ? "apply" : "hold";
  return new Agent({
    ...link,
    disk: hostDisk,
    clock: systemClock,
    targetDir,
    stateDir,
    service,
    roots,
    ...describeMachine({
      ...link,
      labels: options.labels,
      roots: [...roots.keys()],
      targetName: options.preset,
      presets,
    }),
    takeInventory: link.send && (await inventoryTaker(node, listed)),
    sandboxImage: needsSandboxImage
      ? (await import("../presets/containerd/node/sandbox-image.js")).sandboxImageFinder(systemClock)
      : undefined,
    bootId: await identifyBoot(options),
    drains: drainPartsOf(options, link, drainTimeoutMs),
    probeEveryMs: Math.min(intervalMs(options.probeEvery ?? "5s", "The probe interval"), link.reportEveryMs),
    probeTimeoutMs,
    join: join === "auto" ? autoJoin : join,
    drift,
    boot: options.boot,
    onEvent: emit,
    onRetired,
  });
}

function liftTaint(agent: Agent, { client, node }: NodeLink, { onEvent }: AgentOptions, signal: AbortSignal): void {
  if (!client) throw badInput("usage", "Lifting a taint needs credentials for a cluster.");
  // A node that has given up a candidate is configured too, once it is back on its old side.
  const isConfigured = () => agent.isSettled;
  const onWarning = (message: string) => onEvent?.(warning(message));
  void liftWhenConfigured({ client, node, clock: systemClock, isConfigured, onWarning }, signal);
}

function runWithAnyGuard(agent: Agent, options: AgentOptions, stop: AbortSignal, retired: AbortSignal): Promise<void> {
  const signal = AbortSignal.any([stop, retired]);
  if (!options.rebootGuard) return agent.run(signal);
  return runGuarded({
    place: { unitDir: resolve(options.rebootGuard), ...directoriesOf(options) },
    settings: options,
    run: () => agent.run(signal),
    isAtRest: () => retired.aborted || (agent.isSettled && agent.latest?.report.side === "old"),
    warn: (message) => options.onEvent?.(warning(message)),
  });
}

/** Keeps this node on its side until the signal aborts, or with `once` or `boot` for one pass. */
export async function runAgent(given: AgentOptions): Promise<PassResult | undefined> {
  const defined = Object.entries(given).filter(([, value]) => value !== undefined);
  const named: AgentOptions = { preset: given.distribution && "kubelet", ...Object.fromEntries(defined) };
  const preset = await presetOfTarget(named);
  const options: AgentOptions = { ...preset?.agentDefaults, probeTimeout: undefined, ...named };
  const { stateDir } = directoriesOf(options);
  const { link, whyNotReady } = trackReadiness(await linkNode(options));
  const cleanups = [() => link.close()];
  const listeners = [options.onEvent];
  const emit: Emit = (event) => listeners.forEach((listener) => listener?.(event));
  const retired = new AbortController();
  try {
    const agent = await buildAgent(options, preset, link, emit, () => retired.abort());
    cleanups.push(await claimStateDir(stateDir, options.rebootGuard ? GUARD_PASS_MS : 0));
    if (options.once ?? options.boot) return await agent.once(options.signal);

    let monitoring = "";
    if (options.listen !== undefined) {
      const [{ agentMetrics }, { serveMonitor }] = await Promise.all([
        import("../adapters/prometheus/agent-metrics.js"),
        import("../adapters/host/monitor.js"),
      ]);
      const { registry, count } = agentMetrics(() => agent.latest);
      const monitor = await serveMonitor(String(options.listen), registry, whyNotReady);
      cleanups.push(() => monitor.close());
      listeners.push(count);
      monitoring = ` Metrics on port ${monitor.port}.`;
    }
    const reporting = link.send ? "" : " With no credentials, it does not report.";
    const message = `Node ${link.node} is reading ${link.location}.${reporting}${monitoring}`;
    options.onEvent?.({ level: "info", event: "state", message });
    await scoped(options.signal, async (signal) => {
      if (options.liftTaint) liftTaint(agent, link, options, signal);
      await runWithAnyGuard(agent, { ...options, node: link.node }, signal, retired.signal);
      if (retired.signal.aborted) await retireAgent({ latest: agent.latest, stateDir, send: link.send, emit }, signal);
    });
    return undefined;
  } catch (cause) {
    if (cause instanceof HashrollError || !(cause instanceof Error && "syscall" in cause)) throw cause;
    throw unavailable("disk", `The agent cannot use its directories: ${messageOf(cause)}`, { cause });
  } finally {
    for (const cleanup of cleanups) cleanup();
  }
}

export interface FollowOptions extends Omit<SourceOptions, "firstRecord"> {
  /** For a layout's `when`s and templates, beside the Node's. */
  readonly labels?: GivenLabels | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onWarning?: ((message: string) => void) | undefined;
}

/** Yields this node's files, at first and whenever they change, until the signal aborts or the loop is left. */
export async function* follow(options: FollowOptions): AsyncGenerator<Update, void> {
  const link = await linkNode(options);
  try {
    const machine = describeMachine({ ...link, labels: options.labels });
    yield* followSource({ ...link, ...machine, clock: systemClock, onWarning: options.onWarning }, options.signal);
  } finally {
    link.close();
  }
}
