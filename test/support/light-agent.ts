import { systemClock } from "../../engine/adapters/host/clock.js";
import { KubeClient } from "../../engine/adapters/kubernetes/client.js";
import type { Connection } from "../../engine/adapters/kubernetes/kubeconfig.js";
import { KubernetesStore } from "../../engine/adapters/kubernetes/store.js";
import type { Transport } from "../../engine/adapters/kubernetes/transport.js";
import { Agent } from "../../engine/agent/agent.js";
import { idlingAt } from "../../engine/agent/idling.js";
import { groupSource, recordSource, type Source } from "../../engine/agent/source.js";
import { DEFAULT_RECORD } from "../../engine/fleet/group.js";
import type { Ref } from "../../engine/record/record.js";
import { MemoryDisk } from "../simulation/disk.js";

export interface LightAgentOptions {
  transport: Transport;
  reportEveryMs: number;
  idleReportEveryMs?: number;
  /** A record, or the group that its Node points to. By default, the default record. */
  follows?: Ref | "group";
  validate?(): Promise<string | undefined>;
  onSighting(percent: string | undefined): void;
}

/** The real agent loop and API client, with a disk in memory and a service that is always well. Thousands fit a process. */
export function lightAgent(node: string, connection: Connection, options: LightAgentOptions): Agent {
  const store = new KubernetesStore(new KubeClient(connection, options));
  const { reportEveryMs, idleReportEveryMs, follows = DEFAULT_RECORD } = options;
  const idling = idleReportEveryMs === undefined ? undefined : idlingAt(systemClock, node, idleReportEveryMs);
  const real =
    follows === "group"
      ? groupSource(store, store.nodes, node, undefined, idling)
      : recordSource(store, follows, idling);
  const watch: Source["watch"] = (watcher, signal) => {
    const see: typeof watcher.see = (sighting) => {
      watcher.see(sighting);
      if (sighting.ref) options.onSighting(sighting.contents?.data?.percent);
    };
    return real.watch({ see, trouble: (error) => watcher.trouble(error) }, signal);
  };
  const well = () => Promise.resolve(undefined);
  return new Agent({
    ...{ node, source: { ...real, watch }, send: store.putReport.bind(store), clock: systemClock, bootId: "boot" },
    render: (files) => Promise.resolve(files),
    ...{
      disk: new MemoryDisk(),
      targetDir: "/target",
      stateDir: "/state",
      service: { validate: options.validate, reload: well, probe: well },
    },
    ...{
      reportEveryMs,
      idleReportEveryMs,
      probeEveryMs: 5000,
      probeTimeoutMs: 10_000,
      join: "apply",
      drift: "repair",
    },
  });
}
