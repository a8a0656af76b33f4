import { quote } from "../../engine/base/text.js";
import { badInput } from "../../engine/base/errors.js";

export function parseSalt(text: string): number {
  if (/^\s*\d{1,10}\s*$/.test(text) && Number(text) < 2 ** 32) return Number(text);
  throw badInput("bad-salt", `${quote(text)} is not a salt: give a whole number from 0 to 4294967295.`);
}
