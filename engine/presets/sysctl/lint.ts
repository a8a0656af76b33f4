// What can be told of kernel settings with no kernel at hand.
import type { Files } from "../../record/files.js";
import type { Finding } from "../finding.js";
import { KERNEL_LIMITS } from "./limits.js";
import { KUBELET_VALUES } from "./risks.js";
import { isReadAtBoot, kernelSettings, parseSysctl, settingFor } from "./settings.js";
import type { KernelSetting, KernelSettings } from "./settings.js";
import { integerOf, isSameValue, rangesOf, valueProblem } from "./values.js";

const NOT_READ = "A node reads only files that end in .conf, and none in a folder.";
const NODE_PORTS = { first: 30_000, last: 32_767 };

function settingProblem({ key, value, isExclusion }: KernelSetting): string | undefined {
  if (isExclusion) return undefined;
  const limit = KERNEL_LIMITS.get(key);
  const isTooLow = limit !== undefined && Number(integerOf(value)) < limit.least;
  return isTooLow ? `${key} is ${value}, which is too few ${limit.of} for any node.` : valueProblem(key, value);
}

/** Each is an error. */
export function fileFindings([file, bytes]: [string, Uint8Array]): Finding[] {
  if (!isReadAtBoot(file)) return [{ severity: "error", code: "not-read", file, message: NOT_READ }];
  const { settings, problems } = parseSysctl(file, bytes);
  const badValues = settings.flatMap((setting): Finding[] => {
    const { key, line } = setting;
    const problem = settingProblem(setting);
    return problem ? [{ severity: "error", code: "value", file, key, message: `Line ${line}: ${problem}` }] : [];
  });
  return [
    ...problems.map((message): Finding => ({ severity: "error", code: "unparsable", file, message })),
    ...badValues,
  ];
}

function warning(code: string, { file, key }: KernelSetting, message: string): Finding[] {
  return [{ severity: "warning", code, file, key, message }];
}

function kubeletOwned(settings: KernelSettings): Finding[] {
  return [...KUBELET_VALUES].flatMap(([key, wanted]) => {
    const setting = settingFor(settings, key);
    if (!setting || isSameValue(key, setting.value, wanted)) return [];
    const message = `A kubelet sets ${key} to ${wanted} whenever it starts. A node whose kubelet has protectKernelDefaults refuses this.`;
    return warning("kubelet-owned", setting, message);
  });
}

function coveredNodePorts(settings: KernelSettings): Finding[] {
  const range = settingFor(settings, "net.ipv4.ip_local_port_range");
  const [from = NaN, to = NaN] = range?.value.split(" ").map(Number) ?? [];
  const [first, last] = [Math.max(from, NODE_PORTS.first), Math.min(to, NODE_PORTS.last)];
  const reserved = rangesOf(settingFor(settings, "net.ipv4.ip_local_reserved_ports")?.value ?? "");
  if (!range || !(first <= last) || reserved.some(([low, high]) => low <= first && high >= last)) return [];
  const ports = `${NODE_PORTS.first}-${NODE_PORTS.last}`;
  const message = `${range.key} covers the usual NodePorts, ${ports}, so an outgoing connection can take a Service's port. Add net.ipv4.ip_local_reserved_ports = ${ports}.`;
  return warning("surprising", range, message);
}

function lapsingRoutes(settings: KernelSettings): Finding[] {
  const forwarding = settingFor(settings, "net.ipv6.conf.all.forwarding");
  const isDecided = [...settings.values()].some(({ key, value }) => key.endsWith(".accept_ra") && value !== "1");
  if (forwarding?.value !== "1" || isDecided) return [];
  const message = `With ${forwarding.key} on, the kernel ignores router advertisements, so routes from them will lapse. To keep them, set accept_ra = 2 for the node's interface.`;
  return warning("surprising", forwarding, message);
}

export function warningsAbout(files: Files): Finding[] {
  const settings = kernelSettings(files);
  return [...kubeletOwned(settings), ...coveredNodePorts(settings), ...lapsingRoutes(settings)];
}
