/** Every bound on input, in one place. docs/formats.md explains them. */
export const LIMITS = {
  /** The API server's cap on the values of one ConfigMap. */
  recordBytes: 1_048_576,
  /** etcd's default cap on a request is 1.5 MiB and the API server's 3 MiB; JSON escapes count only in the second. */
  requestBytes: 3_000_000,
  filesPerSide: 256,
  /** A ConfigMap key holds 253 characters, of which `old.` or `new.` takes four. */
  fileNameLength: 249,
  /** In a layout, and beside an agent's target. */
  roots: 16,
  expressionsPerSide: 256,
  expressionLength: 1000,
  /** Kinds of node that `start` sends one node each of first. */
  kindsPinned: 20,
  /** And those that `lint` checks and `plan` lists. */
  kindsChecked: 50,
  agentLabels: 32,
  /** In one `--contexts`. */
  clusters: 500,
  nodeNameLength: 253,
  fleetNodes: 1_000_000,
  fleetFileBytes: 256 * 1024 * 1024,
  /** A fleet as JSON or YAML is parsed whole, which takes many times its size in memory. */
  fleetJsonBytes: 128 * 1024 * 1024,
  fleetYamlBytes: 32 * 1024 * 1024,
  fleetJsonValues: 5_000_000,
  fleetLines: 4_000_000,
  fleetLineLength: 65_536,
  /** In one fleet file; rows with equal labels count once. */
  fleetLabels: 2_000_000,
  /** One answer from the API server: a page of a list, or an event. */
  responseBytes: 256 * 1024 * 1024,
  /** Strategy files, schemas, agent config, kubeconfigs and record manifests. */
  documentBytes: 8 * 1024 * 1024,
  nestingDepth: 64,
  yamlAliases: 100,
  /** Keys and list items in one kubelet drop-in, with its aliases expanded. */
  dropInValues: 2_000,
  lintFindings: 200,
  stages: 50,
  /** Nodes that go first, and as many again that go last. */
  pins: 100,
  ancestors: 32,
  keptRevisions: 10,
  /** In an event: a person's message, or the reason for a step. */
  messageLength: 400,
  actorLength: 200,
  /** Nodes that are skipped in one attempt, and nodes that are told to try again. */
  singledOutNodes: 32,
  /** Refusals and troubles that wait for a webhook which is down. */
  queuedNotices: 100,
  failuresPerAttempt: 1000,
  keptFailures: 2000,
  /** Of the history's ConfigMap, which holds the events too. */
  keptFailureBytes: 384 * 1024,
  reportBytes: 16_384,
  reportMessageLength: 1024,
  reportSizingBytes: 2048,
  reportInventoryBytes: 6144,
  reportOwnLength: 1024,
} as const;
