import type { Written } from "../operations/change.js";
import { withConfig } from "../operations/config.js";
import { revisionOf, type Files } from "../record/files.js";
import type { Cluster, InCluster } from "./cluster.js";
import type { WavesDriven } from "./ending.js";
import { runWaves, type WavesOptions } from "./run.js";
import { startWaves, type StartWavesOptions } from "./start.js";

export interface ApplyWavesOptions
  extends Omit<StartWavesOptions, "ifChanged" | "reapply" | "dryRun" | "source">, WavesOptions {
  /** Hears what the first half did, before any wave is driven. */
  readonly onStarted?: ((started: readonly InCluster<Written>[]) => void) | undefined;
}

/** Starts these files wherever they are new, and takes them through the waves. */
export async function applyWaves(
  clusters: readonly Cluster[],
  config: Files,
  { onStatus, onTrouble, onStarted, ...given }: ApplyWavesOptions = {},
): Promise<WavesDriven & { readonly changed: boolean }> {
  const [files, options] = withConfig(config, given);
  const started = await startWaves(clusters, files, { ...options, ifChanged: true });
  onStarted?.(started);
  const driven = await runWaves(clusters, { ...options, onStatus, onTrouble, expect: revisionOf(files) });
  return { ...driven, changed: started.some(({ result }) => result?.changed) };
}
