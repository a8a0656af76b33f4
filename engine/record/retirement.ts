// A record that is being uninstalled. Its agents keep their files, remove all else that they put on their hosts, and
// stop. The mark is a required feature, so an agent that does not know it holds.
import { refused } from "../base/errors.js";
import { RETIRED, type RolloutRecord } from "./record.js";

export function isRetired({ meta }: RolloutRecord): boolean {
  return meta.requires.includes(RETIRED);
}

export function refuseIfRetired(record: RolloutRecord): void {
  if (!isRetired(record)) return;
  throw refused("retired", "hashroll is being uninstalled, and the agents of this record have stopped.", {
    next: "Finish that, and then install it again: rollout uninstall",
  });
}
