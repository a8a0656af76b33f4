// Which verbs would change a record as it stands. Each is tried with the verb's own transition. Pure.
import { tryTo } from "../base/errors.js";
import { resume } from "../record/holds.js";
import { isReverting } from "../record/purpose.js";
import type { RolloutRecord } from "../record/record.js";
import { phaseOf } from "../record/state.js";
import { retry, type Stamp } from "../record/transitions.js";

/** The verbs that need no argument, and that the health of the fleet has no say in. */
export type Action = "pause" | "resume" | "retry" | "rollback" | "revert" | "unfreeze";

function changes(record: RolloutRecord, transition: () => RolloutRecord): boolean {
  return (tryTo(transition) ?? record) !== record;
}

export function actionsOf(record: RolloutRecord, stamp: Stamp): Action[] {
  const works: [Action, boolean][] = [
    ["pause", phaseOf(record) === "progressing"],
    ["resume", changes(record, () => resume(record, stamp))],
    ["retry", record.state.name === "rolled-back" && changes(record, () => retry(record, stamp))],
    // To roll a revert back would send nodes to the config that is marked bad.
    ["rollback", record.state.name === "progressing" && !isReverting(record)],
    ["revert", isReverting(record)],
    ["unfreeze", record.holds.freeze !== undefined],
  ];
  return works.flatMap(([action, wouldWork]) => (wouldWork ? action : []));
}
