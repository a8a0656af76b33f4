// The surface of `hashroll/format`: values in the words that the command uses for them. It is kept working too.

export { formatDuration } from "./base/duration.js";
export { messageOf } from "./base/errors.js";
export { listSome, plural, quote, shellWord } from "./base/text.js";
export { parseRef } from "./fleet/group.js";
export { describeMisfit } from "./gates/fit.js";
export { formatManifests } from "./install/object.js";
export { describeFinding } from "./presets/finding.js";
export { fieldsToAllow, summarizeRisks } from "./presets/risk-summary.js";
export { shortRevision } from "./record/files.js";
export { formatRef } from "./record/record.js";
export { describeFreeze } from "./record/state.js";
export { formatPercent, readPercent } from "./record/share.js";
export { inWaves } from "./waves/cluster.js";
