// Completion scripts, made from the catalog. Whatever is no verb, flag or choice falls back to file names.
import type { Option } from "commander";
import { CATALOG } from "./catalog/index.js";
import { GLOBAL } from "./catalog/options.js";
import { shellWord } from "./render/shell-word.js";

const COMMANDS = "rollout kubectl-hashroll";
const verbs = () =>
  Object.values(CATALOG)
    .flat()
    .map(({ usage, summary, options }) => ({ name: usage.split(" ", 1).join(), summary, options }));
const longs = (options: readonly Option[]) => options.map(({ long }) => long).join(" ");

function bash(): string {
  const names = verbs().map(({ name }) => name);
  const choices = new Map(verbs().flatMap(({ options }) => options.map(({ long, argChoices }) => [long, argChoices])));
  return `_rollout() {
  local word verb= flags= words= typed=\${COMP_WORDS[COMP_CWORD]}
  for word in "\${COMP_WORDS[@]:1:$COMP_CWORD}"; do
    [ -z "$verb" ] && [ "$word" != "$typed" ] && case $word in ${names.join("|")}) verb=$word ;; esac
  done
  case $verb in
${verbs()
  .map(({ name, options }) => `    ${name}) flags="${longs(options)}" ;;`)
  .join("\n")}
    *) words="${names.join(" ")}" ;;
  esac
  case \${COMP_WORDS[COMP_CWORD-1]} in
${[...choices].flatMap(([long = "", values]) => (values ? `    ${long}) words="${values.join(" ")}" ;;` : [])).join("\n")}
    --dir|--kubeconfig) words= ;;
  esac
  case $typed in -*) words="$flags ${longs(GLOBAL)} --help" ;; esac
  COMPREPLY=($(compgen -W "$words" -- "$typed"))
}
complete -o default -F _rollout ${COMMANDS}`;
}

function fish(): string {
  const names = verbs().map(({ name }) => name);
  const complete = `complete ${COMMANDS.replace(/\S+/g, "-c $&")}`;
  const flagLine = (when: string) => (option: Option) => {
    const value = option.argChoices ? ` -xa '${option.argChoices.join(" ")}'` : option.required ? " -r" : "";
    return `${complete}${when} -l ${option.long?.slice(2) ?? ""}${value} -d ${shellWord(option.description)}`;
  };
  return [
    ...GLOBAL.map(flagLine("")),
    ...verbs().flatMap(({ name, summary, options }) => [
      `${complete} -f -n 'not __fish_seen_subcommand_from ${names.join(" ")}' -a ${name} -d ${shellWord(summary)}`,
      ...options.map(flagLine(` -n '__fish_seen_subcommand_from ${name}'`)),
    ]),
  ].join("\n");
}

export const COMPLETIONS = new Map([
  ["bash", bash],
  ["zsh", () => `autoload -Uz bashcompinit && bashcompinit\n${bash()}`],
  ["fish", fish],
]);
