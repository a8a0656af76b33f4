// Prints the cluster tables of docs/contributing/performance.md. `npm run bench:cluster -- commands` runs one part.
import { commands } from "./cluster/commands.js";
import { fleet } from "./cluster/fleet.js";
import { growth } from "./cluster/growth.js";
import { pods } from "./cluster/pods.js";
import { records } from "./cluster/records.js";
import { setStage, type Stage } from "./cluster/stage.js";
import { writes } from "./cluster/writes.js";
import { runParts } from "./parts.js";

const onCluster = (part: (stage: Stage) => Promise<void>) => async () => {
  const stage = await setStage();
  await part(stage);
  stage.target.store.close();
  await stage.cluster.stop();
};

await runParts({
  commands: onCluster(commands),
  fleet: onCluster(fleet),
  writes: onCluster(writes),
  records: onCluster(records),
  pods: onCluster(pods),
  growth,
});
