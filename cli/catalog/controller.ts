import type { Verb } from "./verb.js";

export const CONTROLLING: readonly Verb[] = [];
