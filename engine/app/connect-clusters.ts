import type { Cluster } from "../waves/cluster.js";
import { connect, type ConnectOptions } from "./connect.js";

export interface ClustersOptions extends Omit<ConnectOptions, "dir" | "context" | "fleet"> {
  /** Separate waves with commas. `+` or a pattern puts contexts in one wave: "staging,eu-1+us-1,prod-*". */
  readonly contexts: string;
}

/** The same record in several clusters, in the order of their waves. Close each `target.store` when done. */
export async function connectClusters({ contexts, ...options }: ClustersOptions): Promise<Cluster[]> {
  const [{ contextNames }, { parseWaves }] = await Promise.all([
    import("../adapters/kubernetes/kubeconfig.js"),
    import("../waves/contexts.js"),
  ]);
  const waves = parseWaves(contexts, await contextNames(options));
  const named = waves.flatMap((wave, index) => wave.map((context) => ({ context, wave: index + 1 })));
  return Promise.all(
    named.map(async (each) => ({ ...each, target: await connect({ ...options, context: each.context }) })),
  );
}
