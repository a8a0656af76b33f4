import { afterAll, beforeAll, describe } from "vitest";
import { connect } from "../../engine/app/connect.js";
import { startCluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { tempDir } from "../support/processes.js";

/** Runs one suite on each store. `open` gives a record of a new name, and `flags` point the command at that store. */
export function describeStores(title: string, suite) {
  const run = (locate) => {
    const opened = [];
    afterAll(() => opened.forEach(({ store }) => store.close()));
    suite({
      async open(options = {}) {
        const target = await connect({ name: `record-${opened.length}`, ...locate(), ...options });
        opened.push(target);
        return target;
      },
      flags: () => Object.entries(locate()).flatMap(([flag, value]) => [`--${flag}`, value]),
    });
  };

  describe(`${title}, on a directory`, () => {
    const dir = tempDir("store");
    run(() => ({ dir }));
  });

  describeWith(["etcd", "kube-apiserver"], `${title}, on a cluster`, () => {
    let cluster;
    beforeAll(async () => void (cluster = await startCluster()));
    afterAll(() => cluster?.stop());
    run(() => ({ kubeconfig: cluster.kubeconfig }));
  });
}
