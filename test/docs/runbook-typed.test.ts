// Each command in the runbook is typed into a shell as it is printed, twice, in the trouble that it is printed for.
import { afterAll, beforeAll, expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { startCluster, type Cluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { startIncident } from "./incident.js";
import { RECOVERIES } from "./recoveries.js";
import { runbookCommands } from "./runbook-commands.js";

const PRINTED = runbookCommands();
const CASES = Object.entries(RECOVERIES).flatMap(([place, recoveries]) =>
  [recoveries].flat().map((recovery) => [place, recovery] as const),
);

describeWith(["etcd", "kube-apiserver", "kubectl"], "the runbook", () => {
  let cluster: Cluster;
  beforeAll(async () => void (cluster = await startCluster()));
  afterAll(() => cluster?.stop());

  test.for(CASES)("%s", { timeout: 120_000 }, async ([place, recovery]) => {
    const { loads, phase, code = 0, prints = /./ } = recovery;
    const incident = await startIncident(cluster, loads.length);
    await recovery.trouble(incident);
    const command = PRINTED.get(place).replace(/\b[A-Z]{3,}\b/g, (word) => incident.placeholders[word] ?? word);
    const position = async () => {
      const { phase, percent, old } = await engine.status(incident.record.target);
      return { phase, percent, old };
    };
    const expectOutcome = async () => {
      await incident.untilRunning(...loads.map((history) => history.split(" ").at(-1)));
      await expect.poll(incident.loads).toEqual(loads);
    };

    const first = await incident.shell(command);
    expect(first.code, `${command}\n${first.stdout}${first.stderr}`).toBe(code);
    expect(first.stdout).toMatch(prints);
    await recovery.afterwards?.(incident);
    await expectOutcome();
    const reached = await position();
    expect(reached.phase).toBe(phase);

    const second = await incident.shell(command);
    expect([0, engine.EXIT_CODES.refused], `again: ${second.stdout}${second.stderr}`).toContain(second.code);
    // A whole pass of each agent, so that whatever the second command set off has happened.
    for (const node of incident.nodes.filter((each) => each.process().running())) {
      await node.stop();
      await node.once();
    }
    await expectOutcome();
    expect(await position()).toEqual(reached);
  });
});
