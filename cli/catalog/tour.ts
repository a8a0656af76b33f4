import type { Verb } from "./verb.js";

export const SHOWING: readonly Verb[] = [];
