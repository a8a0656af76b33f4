// What the demo's operator has on their disk: a fleet, a strategy and some kubelet drop-ins.

export const ZONES = ["eu-west-1a", "eu-west-1b", "eu-west-1c"];
export const DROP_IN = "50-tuning.conf";

export function exampleNodes(size: number): { name: string; zone: string }[] {
  return Array.from({ length: size }, (_, index) => {
    const subnet = index % ZONES.length;
    return { name: `ip-10-0-${subnet + 1}-${10 + Math.floor(index / ZONES.length)}`, zone: ZONES[subnet] ?? "" };
  });
}

const dropIn = ({ maxPods = 150, memory = "2Gi" }) => `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: ${maxPods}
kubeReserved:
  cpu: 200m
  memory: ${memory}
`;

/** By the directory that holds each. */
export const CONFIGS = {
  current: dropIn({ maxPods: 110, memory: "1Gi" }),
  good: dropIn({}),
  bad: dropIn({ memory: "20Gi" }),
};

/** Stands in for `systemctl restart kubelet` on a 16Gi node. Like a kubelet, it will not reserve more than there is. */
const RESTART_SCRIPT = `while read -r key value; do
  if [ "$key" = memory: ] && [ "\${value%Gi}" -ge 16 ]; then
    echo "$ROLLOUT_NODE" >> crashed.log
    echo "cannot reserve $value of memory on a node with 16Gi" >&2
    exit 1
  fi
done < "$ROLLOUT_TARGET_DIR/${DROP_IN}"
`;

export function exampleFiles(size: number, strategy: string): Record<string, string> {
  const rows = exampleNodes(size).map(({ name, zone }) => `${name},${zone}\n`);
  return {
    "nodes.csv": `name,zone\n${rows.join("")}`,
    "strategy.yaml": strategy,
    "restart-kubelet.sh": RESTART_SCRIPT,
    "crashed.log": "",
    ...Object.fromEntries(Object.entries(CONFIGS).map(([directory, text]) => [`${directory}/${DROP_IN}`, text])),
  };
}
