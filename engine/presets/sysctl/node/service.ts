// The sysctl preset on a node. It sets only the side's own keys: `sysctl --system` would set every other file's again.
import { hasCode, messageOf } from "../../../base/errors.js";
import { quote } from "../../../base/text.js";
import { describeFinding } from "../../finding.js";
import { describeTakeover } from "../../flat-settings.js";
import { Checks, type Forecast } from "../../forecast.js";
import { findKubelet } from "../../kubelet/node/process.js";
import type { Host } from "../../preset.js";
import type { Change, Problem, Service } from "../../service.js";
import { fileFindings } from "../lint.js";
import { riskOf } from "../risks.js";
import { isPattern, isReadAtBoot, kernelSettings, settingFor } from "../settings.js";
import type { KernelSetting, KernelSettings } from "../settings.js";
import { isSameValue, tookEffect } from "../values.js";
import { settingsAtBoot } from "./boot.js";
import { readEarlierValues, saveEarlierValues, valuesToRestore, withValuesBefore } from "./earlier-values.js";
import { keysOf, moduleOf, runningValue, writeValue } from "./kernel.js";
import { foreseeBoot } from "./protected-defaults.js";
import { foreseeLimits } from "./usage.js";

/** How often a node at rest looks whether the kernel still has its values. */
const LOOK_EVERY_MS = 60_000;

async function setValue(key: string, value: string): Promise<Problem> {
  // Writing some settings resets others, even when the value is the same.
  if (isSameValue(key, value, await runningValue(key))) return undefined;
  try {
    await writeValue(key, value);
    return undefined;
  } catch (error) {
    // A setting goes away with its network interface or its module.
    if (hasCode(error, "ENOENT")) return undefined;
    return `The kernel refuses ${key} = ${quote(value)} (${messageOf(error).split(",")[0] ?? ""}).`;
  }
}

/** Some values bound each other, so that only one order works. Whatever fails gets a second try after the rest. */
async function setValues(values: ReadonlyMap<string, string>): Promise<Map<string, string>> {
  const failed = [];
  for (const entry of values) if ((await setValue(...entry)) !== undefined) failed.push(entry);
  const problems = new Map<string, string>();
  for (const [key, value] of failed) {
    const problem = await setValue(key, value);
    if (problem !== undefined) problems.set(key, problem);
  }
  return problems;
}

/** The side's line for each key that this kernel has. A pattern leaves a key to any line that outranks it at boot. */
async function settingsHere(own: KernelSettings, atBoot: KernelSettings): Promise<KernelSettings> {
  const here = new Map<string, KernelSetting>();
  for (const setting of [...own.values()].filter(({ isExclusion }) => !isExclusion)) {
    for (const key of await keysOf(setting.key))
      if (key === setting.key || settingFor(atBoot, key)?.key === setting.key) here.set(key, setting);
  }
  return here;
}

async function lineProblem({ key, value, file, isOptional }: KernelSetting, atBoot: KernelSettings): Promise<Problem> {
  // A pattern may be for interfaces that have yet to appear, so only the rest of it must exist.
  if ((await keysOf(key.replace(/(?<=\.(?:conf|neigh)\.)[^.]*[*?[][^.]*/, "*"))).length === 0) {
    if (isOptional) return undefined;
    const module = moduleOf(key);
    const lacks = `${file}: this kernel has no setting ${key}`;
    if (module) return `${lacks}. It comes with the module ${module}: load that, and list it in /etc/modules-load.d.`;
    return `${lacks}. Where that is expected, write -${key}.`;
  }
  const winner = atBoot.get(key);
  if (!winner || winner.value === value) return undefined;
  return `${file}: at the next boot, this node's ${winner.file} would set ${key} to ${quote(winner.value)}. Give the file a later name.`;
}

/** Why the kernel does not have a line's value, if it can be read and does not. */
async function mismatchOf(key: string, { value, file }: KernelSetting): Promise<Problem> {
  const running = await runningValue(key);
  if (running === undefined || tookEffect(key, value, running)) return undefined;
  return `${file} sets ${key} to ${quote(value)}, and the kernel has ${quote(running)}.`;
}

export function sysctlService(hooks: Service, host: Host): Service {
  const { node, targetDir, stateDir, allowFields, clock } = host;

  const checks = new Checks();
  const onDisk = () => settingsAtBoot({ directory: targetDir, replacements: new Map() });

  async function planOf({ files, replacements }: Change) {
    const [own, atBoot] = [kernelSettings(files), await settingsAtBoot({ directory: targetDir, replacements })];
    const here = await settingsHere(own, atBoot);
    const patterns = [...own].filter(([key, { isExclusion }]) => isPattern(key) && !isExclusion);
    const wanted = new Map([...patterns, ...here].map(([key, { value }]) => [key, value]));
    const earlier = await withValuesBefore(await readEarlierValues(stateDir), wanted);
    const restored = [...valuesToRestore(earlier, wanted)].filter(([key]) => !here.has(key));
    const writes = new Map([...restored, ...[...wanted].filter(([key]) => here.has(key))]);
    return { own, atBoot, here, earlier, writes, kept: new Map([...earlier].filter(([key]) => wanted.has(key))) };
  }

  /** With a full disk the way back notes nothing, and goes on. */
  const ignoreOnOldSide = (change: Change) => (error: unknown) => {
    if (change.side === "new") throw error;
  };

  async function refusalOf(change: Change): Promise<Problem> {
    const [finding] = [...change.files].filter(([path]) => isReadAtBoot(path)).flatMap(fileFindings);
    if (finding) return describeFinding(finding);
    const { own, atBoot, earlier, writes } = await planOf(change);

    async function foreseeLines(): Promise<Forecast> {
      for (const setting of [...own.values()].filter(({ isExclusion }) => !isExclusion)) {
        const harm = await lineProblem(setting, atBoot);
        if (harm !== undefined) return { harm };
      }
      return {};
    }
    const root = { directory: targetDir, replacements: change.replacements };
    const harm = await checks.firstHarm(change, [
      async () => ({ harm: describeTakeover(await onDisk(), own, riskOf, allowFields) }),
      foreseeLines,
      () => foreseeLimits(writes),
      async () => foreseeBoot(await findKubelet(node, targetDir), change.roots, root),
    ]);
    // Now, since after a power cut the node would boot with the new values before any reload had seen the old.
    if (harm === undefined) await saveEarlierValues(host, earlier).catch(ignoreOnOldSide(change));
    return harm;
  }

  async function makeLive(change: Change): Promise<Problem> {
    const { here, earlier, writes, kept } = await planOf(change);
    await saveEarlierValues(host, earlier).catch(ignoreOnOldSide(change));
    lookAtMs = -Infinity;
    const [refusal] = [...(await setValues(writes))].filter(([key]) => here.get(key)?.isOptional !== true);
    if (refusal) return refusal[1];
    await saveEarlierValues(host, kept).catch(() => undefined);
    return undefined;
  }

  async function readBack(change: Change): Promise<Problem> {
    for (const [key, setting] of await settingsHere(kernelSettings(change.files), await onDisk())) {
      const mismatch = await mismatchOf(key, setting);
      if (mismatch !== undefined && !setting.isOptional) return mismatch;
      if ((await runningValue(key)) === undefined)
        checks.note(change, `${key} was not checked: the kernel lets it be written, and not read.`);
    }
    return undefined;
  }

  /** A value that is lost later fails no probe: other programs, such as kube-proxy, set some of these keys too. */
  let lost: Problem;
  let lookAtMs = -Infinity;
  async function lostValue(): Promise<Problem> {
    const keys = [...(await readEarlierValues(stateDir)).keys()];
    const settings = keys.length > 0 ? await onDisk() : undefined;
    for (const key of keys) {
      const setting = settings?.get(key);
      const mismatch = setting && !setting.isExclusion ? await mismatchOf(key, setting) : undefined;
      if (mismatch === undefined) continue;
      const module = moduleOf(key);
      if (!module) return mismatch;
      return `${mismatch} If the module ${module} loaded after sysctl.d at boot, list it in /etc/modules-load.d.`;
    }
    return undefined;
  }

  return {
    ...hooks,
    disrupts: () => false,
    async validate(change, signal) {
      const refusal = await refusalOf(change);
      return refusal === undefined ? hooks.validate?.(change, signal) : `Refused, with nothing set. ${refusal}`;
    },
    unchecked: (revision) => lost ?? checks.unchecked(revision),
    reload: async (change, signal) => (await makeLive(change)) ?? hooks.reload?.(change, signal),
    async probe(signal) {
      if (clock.elapsedMs() >= lookAtMs) {
        lookAtMs = clock.elapsedMs() + LOOK_EVERY_MS;
        lost = await lostValue().catch(() => undefined);
      }
      return hooks.probe?.(signal);
    },
    verify: async (change) => (change.changed.length > 0 ? readBack(change) : undefined),
  };
}
