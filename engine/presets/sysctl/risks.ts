// Kernel settings that a rollback cannot take back, or that cut a node's pods off.
import type { Risk } from "../flat-settings.js";
import { isPattern, matches } from "./settings.js";
import { integerOf } from "./values.js";

const RUNS_A_PROGRAM = [
  ...["modprobe", "hotplug", "poweroff_cmd", "usermodehelper.bset", "usermodehelper.inheritable"].map(
    (name) => `kernel.${name}`,
  ),
  "fs.binfmt_misc.register",
];
/** Each with the value from which the kernel allows no way back until it reboots. */
const ONE_WAY = new Map([
  ["kernel.modules_disabled", "1"],
  ["kernel.kexec_load_disabled", "1"],
  ["kernel.unprivileged_bpf_disabled", "1"],
  ["kernel.yama.ptrace_scope", "3"],
]);
const CARRIES_POD_TRAFFIC = [
  "net.ipv4.ip_forward",
  ...["ipv4", "ipv6"].flatMap((family) => ["all", "default"].map((each) => `net.${family}.conf.${each}.forwarding`)),
  ...["iptables", "ip6tables"].map((tables) => `net.bridge.bridge-nf-call-${tables}`),
];

/** A kubelet sets these as it starts or, with protectKernelDefaults, exits if they differ. */
export const KUBELET_VALUES = new Map([
  ["vm.overcommit_memory", "1"],
  ["vm.panic_on_oom", "0"],
  ["kernel.panic", "10"],
  ["kernel.panic_on_oops", "1"],
  ["kernel.keys.root_maxkeys", "1000000"],
  ["kernel.keys.root_maxbytes", "25000000"],
]);

/** A pattern has the risks of the keys that it matches. */
export function riskOf(key: string, value: string | undefined): Risk | undefined {
  const sets = (known: string) => (isPattern(key) ? matches(key, known) : key === known);
  const isPipe = sets("kernel.core_pattern") && value?.startsWith("|") === true;
  if (isPipe || (value !== undefined && (RUNS_A_PROGRAM.some(sets) || key.startsWith("fs.binfmt_misc."))))
    return { code: "takeover-field", why: "names a program that the kernel runs as root" };
  const number = String(integerOf(value ?? "0"));
  if ([...ONE_WAY].some(([known, last]) => sets(known) && number === last))
    return { code: "strand-field", why: "cannot be set back without a reboot" };
  if (CARRIES_POD_TRAFFIC.some(sets) && (number === "0" || value === ""))
    return { code: "strand-field", why: "must be on for pods' traffic" };
  return undefined;
}
