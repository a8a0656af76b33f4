import type { Verb } from "./verb.js";

export const SETTING_UP: readonly Verb[] = [];
