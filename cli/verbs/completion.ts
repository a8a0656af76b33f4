import { quote } from "../../engine/base/text.js";
import { badInput } from "../../engine/base/errors.js";
import { COMPLETIONS } from "../completion.js";
import type { Invocation } from "../invocation.js";

export default function (call: Invocation): undefined {
  const [shell = ""] = call.args;
  const script = COMPLETIONS.get(shell.toLowerCase())?.();
  if (script === undefined) throw badInput("usage", `${quote(shell)} is not bash, zsh or fish.`);
  call.show({ script }, () => script.split("\n"));
}
