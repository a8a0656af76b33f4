// With protectKernelDefaults, a kubelet exits as it starts unless six kernel settings are as it wants them. A change of
// those settings restarts no kubelet, and the running values say nothing of the next boot, so no stage would show it.
import type { Forecast } from "../../forecast.js";
import { flagIn, type Launch } from "../../kubelet/launch.js";
import { configAfter, readsFrom, type KubeletProcess } from "../../kubelet/node/process.js";
import type { Change, RootChange } from "../../service.js";
import { KUBELET_VALUES } from "../risks.js";
import { settingFor } from "../settings.js";
import { isSameValue } from "../values.js";
import { kernelDefaults, settingsAtBoot } from "./boot.js";

const FIELD = "protectKernelDefaults";

function protectsDefaults(launch: Launch): boolean {
  const value = flagIn(launch, FIELD) ?? launch.settings.find(({ key }) => key === FIELD)?.value;
  return value === true || (typeof value === "string" && /^(1|t|true)$/i.test(value));
}

/** By key, each setting that a boot would leave otherwise than a kubelet wants it, in words. */
async function wrongAtBoot(root: RootChange | undefined): Promise<Map<string, string>> {
  const [settings, defaults] = await Promise.all([settingsAtBoot(root), kernelDefaults()]);
  const wrong = new Map<string, string>();
  for (const [key, wanted] of KUBELET_VALUES) {
    const setting = settingFor(settings, key);
    const value = setting?.value ?? defaults.get(key) ?? wanted;
    const cause = setting ? `${setting.file} sets it to ${value}` : "no file in sysctl.d would set it";
    if (!isSameValue(key, value, wanted)) wrong.set(key, `${key} = ${wanted}, and ${cause}`);
  }
  return wrong;
}

async function launchAfter(kubelet: KubeletProcess, roots: Change["roots"]): Promise<Launch> {
  for (const { directory, replacements } of roots.values()) {
    if (await readsFrom(kubelet, directory))
      return { flags: kubelet.flags, settings: (await configAfter(kubelet, replacements)).settings };
  }
  return kubelet;
}

/** Judges the kubelet's files and the kernel's together, since one change may bring both. */
export async function foreseeBoot(
  kubelet: KubeletProcess | undefined,
  roots: Change["roots"],
  sysctl: RootChange | undefined,
): Promise<Forecast> {
  if (kubelet && !protectsDefaults(await launchAfter(kubelet, roots))) return {};
  const [now, next] = await Promise.all([
    wrongAtBoot(sysctl && { ...sysctl, replacements: new Map() }),
    wrongAtBoot(sysctl),
  ]);
  // A kubelet that runs with the field on has its values from somewhere, if not from these files.
  const isSwitchedOn = kubelet !== undefined && !protectsDefaults(kubelet);
  const needs = [...next].flatMap(([key, words]) => (isSwitchedOn || now.get(key) !== words ? words : []));
  if (needs.length === 0) return {};
  if (!kubelet) return { unchecked: `${FIELD} was not checked: the kubelet was not running.` };
  return { harm: `With ${FIELD}, the kubelet would not start after a reboot. It needs ${needs.join("; ")}.` };
}
