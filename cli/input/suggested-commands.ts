// A message may suggest a command, such as "rollout resume". It is printed with the flags that chose the record.
import type { Command } from "commander";
import { shellWord } from "../../engine/format.js";

/** The flags that choose a record and its fleet, by their long names. */
export type RecordFlags = Partial<
  Record<"dir" | "kubeconfig" | "context" | "contexts" | "namespace" | "name" | "fleet", string | undefined>
>;

/** One shell word. It holds no operator, and a comma or a full stop at its end belongs to the sentence. */
const WORD = String.raw`(?:'[^']*'|\\'|[^\s'&|;()\x60.,]|[.,](?=\S))+`;
const NEED_NO_RECORD = ["install", "lint", "demo"];

/** A command is "rollout", a verb, and every word up to the next punctuation. So no prose may follow one directly. */
function commandPattern({ commands }: Command): RegExp {
  const verbs = commands.map((command) => command.name()).join("|");
  return new RegExp(String.raw`\brollout (${verbs})\b(?: ${WORD})*`, "g");
}

export function commandsIn(program: Command, text: string): string[] {
  return text.match(commandPattern(program)) ?? [];
}

function flagsToAdd(program: Command, verb: string, words: readonly string[], given: RecordFlags): RecordFlags {
  const { options = [] } = program.commands.find((command) => command.name() === verb) ?? {};
  const takes = (flag: string) => options.some(({ long }) => long === flag);
  const has = (...flags: string[]) => words.some((word) => flags.includes(word.split("=", 1).join()));
  if (NEED_NO_RECORD.includes(verb) || has("--help")) return {};

  const flags = { ...given };
  // It removes every record, and so refuses to be given one.
  if (verb === "uninstall") flags.name = flags.namespace = undefined;
  // A verb that takes no --contexts is for one cluster, which the person has to name.
  if (given.contexts !== undefined && !takes("--contexts")) [flags.context, flags.contexts] = ["NAME", undefined];
  if (has("--context", "--contexts")) flags.context = flags.contexts = undefined;
  if (!takes("--fleet") || has("--contexts") || given.fleet === "-") flags.fleet = undefined;
  if (has("--fleet")) flags.contexts = undefined;
  if (has("-n")) flags.namespace = undefined;
  return Object.fromEntries(Object.entries(flags).filter(([name]) => !has(`--${name}`)));
}

/** The text, with each command in it given those of the flags that it lacks and can take. */
export function completeCommands(program: Command, text: string, given: RecordFlags): string {
  return text.replace(commandPattern(program), (command, verb: string) => {
    const words = command.match(new RegExp(WORD, "g")) ?? [];
    const added = Object.entries<string | undefined>(flagsToAdd(program, verb, words, given)).flatMap(
      ([name, value]) => (value === undefined ? [] : [`--${name}`, shellWord(value)]),
    );
    return [command, ...added].join(" ");
  });
}
