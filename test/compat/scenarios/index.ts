import { releasesSince, type Version } from "../releases.js";
import type { Scenario } from "../session.js";
import { AGENTS } from "./agents.js";
import { onCluster } from "./cluster.js";
import { DRIVERS } from "./drivers.js";
import { INCIDENTS } from "./incidents.js";
import { useLibrary } from "./library.js";
import { RECORDS } from "./records.js";

const SCENARIOS: Record<string, Scenario> = {
  ...RECORDS,
  ...AGENTS,
  ...DRIVERS,
  "on a cluster": onCluster,
  "a program that uses the library": useLibrary,
};

/** Those that a release can play, by their titles. */
export function scenariosOf(release: Version): Record<string, Scenario> {
  return { ...SCENARIOS, ...(releasesSince("fbfb517").includes(release) && INCIDENTS) };
}
