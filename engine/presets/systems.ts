// Node systems that manage the presets' files themselves. All of this is from their documentation, and none was run.
interface ManagedSystem {
  readonly name: string;
  readonly isOn: (labels: Readonly<Record<string, string>>, osImage: string) => boolean;
  /** What the presets can do there, in whole sentences. */
  readonly limit: string;
}

export const MANAGED_SYSTEMS: readonly ManagedSystem[] = [
  {
    name: "Bottlerocket",
    isOn: (_, osImage) => osImage.startsWith("Bottlerocket"),
    limit: "The presets cannot work there: it has no shell, and writes /etc from its settings API at every boot.",
  },
  {
    name: "Talos",
    isOn: (_, osImage) => osImage.startsWith("Talos"),
    limit: "The presets cannot work there: it has no shell or systemd, and takes all config from its own API.",
  },
  {
    name: "GKE",
    isOn: (labels) => "cloud.google.com/gke-nodepool" in labels,
    limit: "It owns the config of the kubelet and containerd, so use its node system configuration for those.",
  },
  {
    name: "AKS",
    isOn: (labels) => "kubernetes.azure.com/cluster" in labels,
    limit: "It owns the config of the kubelet and containerd, so use its custom node configuration for those.",
  },
];
