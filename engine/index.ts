// The surface of `hashroll/engine`. Everything here is kept working from release to release.

export { connect, type ConnectOptions } from "./app/connect.js";
export type { Target } from "./store/target.js";
export { DEFAULT_RECORD } from "./fleet/group.js";
export { badInput, EXIT_CODES, HashrollError, unavailable, type ErrorKind } from "./base/errors.js";
export { LIMITS } from "./base/limits.js";
export { VERSION } from "./base/version.js";

// Writing a record.
export type { WriteOptions, Written } from "./operations/change.js";
export { init, type InitOptions } from "./operations/init.js";
export { start, type StartOptions } from "./operations/start.js";
export { undo, type UndoOptions } from "./operations/undo.js";
export { advance, type AdvanceOptions } from "./operations/advance.js";
export { rollback, type RollbackOptions } from "./operations/rollback.js";
export { revert, type RevertOptions } from "./operations/revert.js";
export { restore } from "./operations/restore.js";
export { freeze, pause, promote, resume, retry, unfreeze } from "./operations/steer.js";
export { retryNodes, skip } from "./operations/single-nodes.js";

// Reading one.
export { diff, history, list, status, which } from "./operations/inspect.js";
export type { Diff, DiffOptions, History, Listed, Which } from "./operations/inspect.js";
export { plan, planAll, type FullPlan, type Plan, type Refusal } from "./operations/plan.js";
export { planConfig, type ConfigPlan } from "./operations/plan-config.js";
export { inventory } from "./operations/inventory.js";
export type { Inventory, InventoryGroup, InventorySetting, RootInventory } from "./operations/inventory.js";
export { folderLike, type FolderLike } from "./operations/folder-like.js";
export type { Fit, Misfit, Shortage } from "./gates/fit.js";
export { watchStatus } from "./operations/watch.js";
export { watchDetails, watchListing, type Details, type Listing, type PlacedNode } from "./operations/watch-details.js";
export type { NodeView, Status, Summary } from "./status/status.js";
export type { FileDiff } from "./status/diff.js";
export type { FieldChange } from "./presets/preset.js";
export type { StageView } from "./status/stages.js";
export type { GitOutcome, GitStatus } from "./status/git.js";
export type { Wait } from "./status/waits.js";
export type { Action } from "./status/actions.js";
export { NODE_STATES, type NodeState } from "./health/node-health.js";
export type { Pin, Pins } from "./record/pins.js";
export type { NodeFailure } from "./record/failure.js";
export type { Hold, Phase } from "./record/state.js";
export type { Activity } from "./gates/ledger.js";
export type { Freeze, Ref, RolloutEvent, SideName } from "./record/record.js";

// Driving one through gates.
export { run, type RunOptions } from "./operations/run.js";
export { apply, type Applied, type ApplyOptions } from "./operations/apply.js";
export { wait, type WaitOptions } from "./operations/wait.js";
export { shortfallOf } from "./operations/endings.js";
export type { Ending } from "./driver/ending.js";
export type { Driven } from "./driver/reconcile.js";
export type { Answer, Gate, LostPod, Outcome, Question, Spread, Verdict } from "./gates/verdict.js";
export type { Metrics, Sample } from "./gates/promql.js";
export { prometheus } from "./adapters/prometheus/prometheus.js";
export { commandGate, webhookGate } from "./adapters/host/external-gates.js";

// The same record in many clusters.
export { connectClusters, type ClustersOptions } from "./app/connect-clusters.js";
export { inEachCluster, type Cluster, type InCluster, type Problem } from "./waves/cluster.js";
export { initClusters, startWaves, type StartWavesOptions } from "./waves/start.js";
export { runWaves, waitForWaves, type WavesOptions } from "./waves/run.js";
export { applyWaves, type ApplyWavesOptions } from "./waves/apply.js";
export type { WavesDriven } from "./waves/ending.js";
export { revertClusters, type RevertClustersOptions } from "./waves/revert.js";
export { statusOfClusters, watchClusters } from "./waves/view.js";

export { runController, type ControllerOptions } from "./app/controller.js";
export type { Notice } from "./controller/notice.js";

// Setting up a cluster.
export { install } from "./install/manifests.js";
export { PLACEHOLDER_IMAGE, type InstallOptions } from "./install/layout.js";
export { uninstall, type Uninstalled, type UninstallOptions } from "./app/uninstall.js";
export { doctor } from "./app/doctor.js";
export type { Check } from "./operations/checkup.js";
export { assign, type Assigned, type AssignOptions } from "./operations/assign.js";

// Being a node.
export { follow, runAgent, type AgentOptions, type FollowOptions } from "./app/agent.js";
export { parseAgentSettings } from "./app/agent-settings.js";
export type { AgentEvent, PassResult } from "./agent/agent.js";
export type { Update } from "./agent/follow.js";

// Input.
export { readInputFile } from "./adapters/host/input-file.js";
export { readConfigFiles } from "./adapters/host/config-files.js";
export { checkFiles } from "./layout/check-files.js";
export { lint, requireClean, type LintOptions } from "./presets/lint.js";
export { readConfig, type Config } from "./operations/config.js";
export { checkConfig, type CheckConfigOptions, type Checked, type CheckOptions } from "./operations/check-config.js";
export type { PlannedKind } from "./operations/kinds.js";
export type { KindPreview } from "./layout/preview.js";
export type { NodeFacts } from "./layout/node-files.js";
export type { ShownFile } from "./layout/shown.js";
export { DISTRIBUTION_NAMES, PRESET_NAMES, type DistributionName, type PresetName } from "./presets/names.js";
export type { Finding } from "./presets/finding.js";
export { parseStrategyFile, type StrategySpec } from "./record/strategy-schema.js";
export { currentStrategy, readStrategy, standingStrategy, type StrategyInput } from "./app/strategy.js";
export { parseShare } from "./record/share.js";
export { parseFleetFile } from "./fleet/file/parse.js";
export type { FleetNode } from "./fleet/node.js";
export { revisionOf, type Files } from "./record/files.js";
