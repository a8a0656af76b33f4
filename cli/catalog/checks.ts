// Checking config files before any node sees them.
import { flag } from "./options.js";
import type { Verb } from "./verb.js";

export const CHECKS = [flag("--schema <file>", "refuse files that break this JSON Schema")];

export const CHECKING: readonly Verb[] = [];
