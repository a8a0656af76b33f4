/** What `--preset kubelet` gives an agent for the settings that it is not told. */
export const KUBELET_AGENT = {
  target: "/etc/kubernetes/kubelet.conf.d",
  state: "/var/lib/hashroll",
  reload: "systemctl restart kubelet",
  probeTimeout: "45s",
  join: "auto",
} as const;

/** A kubelet that registers with this taint gets no ordinary pod until the agent has put it on its config. */
export const STARTUP_TAINT = "hashroll.io/unconfigured";
