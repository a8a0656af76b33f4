// Where each distribution's kubelet reads drop-ins, and what restarts it. docs/install.md says which have been run.
import { badInput } from "../../base/errors.js";
import { quote } from "../../base/text.js";
import { DISTRIBUTION_NAMES, type DistributionName } from "../names.js";

export interface Distribution {
  readonly target: string;
  /** A shell command on the host. */
  readonly reload: string;
  readonly probeTimeout: string;
  readonly hookTimeout?: string;
}

const OWN_UNIT = { reload: "systemctl restart kubelet", probeTimeout: "45s" };

/** One unit runs the kubelet, containerd and on a server the control plane, so a restart takes longer. */
const rancher = (program: string, serverUnit: string): Distribution => ({
  target: `/var/lib/rancher/${program}/agent/etc/kubelet.conf.d`,
  reload: `if systemctl -q is-enabled ${serverUnit}; then systemctl restart ${serverUnit}; else systemctl restart ${program}-agent; fi`,
  probeTimeout: "2m",
  hookTimeout: "5m",
});

export const DISTRIBUTIONS: Readonly<Record<DistributionName, Distribution>> = {
  kubeadm: { target: "/etc/kubernetes/kubelet.conf.d", ...OWN_UNIT },
  eks: { target: "/etc/kubernetes/kubelet/config.json.d", ...OWN_UNIT },
  k3s: rancher("k3s", "k3s"),
  rke2: rancher("rke2", "rke2-server"),
};

/** Every unit that starts a kubelet. systemd ignores an ordering against one that does not exist. */
export const KUBELET_UNITS = "kubelet.service k3s.service k3s-agent.service rke2-server.service rke2-agent.service";

export function parseDistribution(name: string): DistributionName {
  const known = DISTRIBUTION_NAMES.find((each) => each === name);
  if (known) return known;
  throw badInput("usage", `The distribution is one of ${DISTRIBUTION_NAMES.join(", ")}, not ${quote(name)}.`);
}

export function distributionReading(directory: string): DistributionName | undefined {
  return DISTRIBUTION_NAMES.find((name) => DISTRIBUTIONS[name].target === directory.replace(/\/+$/, ""));
}
