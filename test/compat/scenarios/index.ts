import type { Scenario } from "../session.js";
import { AGENTS } from "./agents.js";
import { onCluster } from "./cluster.js";
import { DRIVERS } from "./drivers.js";
import { useLibrary } from "./library.js";
import { RECORDS } from "./records.js";

export const SCENARIOS: Record<string, Scenario> = {
  ...RECORDS,
  ...AGENTS,
  ...DRIVERS,
  "on a cluster": onCluster,
  "a program that uses the library": useLibrary,
};
