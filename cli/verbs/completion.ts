// Completion scripts, made from the parser. Whatever is no verb, flag or choice falls back to file names.
import type { Command, Option } from "commander";
import { quote, shellWord } from "../../engine/format.js";
import { badInput } from "../../engine/index.js";
import { GLOBAL } from "../flags/sets.js";
import type { Invocation } from "../input/invocation.js";

const COMMANDS = "rollout kubectl-hashroll";
const GLOBALS = Object.values(GLOBAL);
const longs = (options: readonly Option[]) => options.map(({ long }) => long).join(" ");

function bash({ commands }: Command): string {
  const names = commands.map((verb) => verb.name());
  const choices = new Map(commands.flatMap(({ options }) => options.map(({ long, argChoices }) => [long, argChoices])));
  return `_rollout() {
  local word verb= flags= words= typed=\${COMP_WORDS[COMP_CWORD]}
  for word in "\${COMP_WORDS[@]:1:$COMP_CWORD}"; do
    [ -z "$verb" ] && [ "$word" != "$typed" ] && case $word in ${names.join("|")}) verb=$word ;; esac
  done
  case $verb in
${commands.map((verb) => `    ${verb.name()}) flags="${longs(verb.options)}" ;;`).join("\n")}
    *) words="${names.join(" ")}" ;;
  esac
  case \${COMP_WORDS[COMP_CWORD-1]} in
${[...choices].flatMap(([long = "", values]) => (values ? `    ${long}) words="${values.join(" ")}" ;;` : [])).join("\n")}
    --dir|--kubeconfig) words= ;;
  esac
  case $typed in -*) words="$flags ${longs(GLOBALS)} --help" ;; esac
  COMPREPLY=($(compgen -W "$words" -- "$typed"))
}
complete -o default -F _rollout ${COMMANDS}`;
}

function fish({ commands }: Command): string {
  const names = commands.map((verb) => verb.name());
  const complete = `complete ${COMMANDS.replace(/\S+/g, "-c $&")}`;
  const flagLine = (when: string) => (option: Option) => {
    const anyValue = option.required ? " -r" : "";
    const value = option.argChoices ? ` -xa '${option.argChoices.join(" ")}'` : anyValue;
    return `${complete}${when} -l ${option.long?.slice(2) ?? ""}${value} -d ${shellWord(option.description)}`;
  };
  return [
    ...GLOBALS.map(flagLine("")),
    ...commands.flatMap((verb) => [
      `${complete} -f -n 'not __fish_seen_subcommand_from ${names.join(" ")}' -a ${verb.name()} -d ${shellWord(verb.summary())}`,
      ...verb.options.map(flagLine(` -n '__fish_seen_subcommand_from ${verb.name()}'`)),
    ]),
  ].join("\n");
}

const SCRIPTS = new Map([
  ["bash", bash],
  ["zsh", (program: Command) => `autoload -Uz bashcompinit && bashcompinit\n${bash(program)}`],
  ["fish", fish],
]);

export function completionVerb(call: Invocation): undefined {
  const [shell = ""] = call.args;
  const script = SCRIPTS.get(shell.toLowerCase())?.(call.program);
  if (script === undefined) throw badInput("usage", `${quote(shell)} is not bash, zsh or fish.`);
  call.show({ script }, () => script.split("\n"));
}
