import { Command, Help } from "commander";
import { EXIT_CODES, VERSION } from "../engine/index.js";
import { CATALOG, describeVerb, flagsOf } from "./catalog.js";
import { GLOBAL } from "./flags/sets.js";
import { inert } from "./render/inert.js";

const EXIT_CODE_HELP = `
Exit codes:
  0 done   1 could not reach or finish   2 bad usage or input
  3 refused, paused or holding   4 the candidate failed and was rolled back

Try it with no cluster: rollout demo`;

/** As commander lays it out, but with the verbs above the flags. */
function formatHelp(command: Command, help: Help): string {
  const parts = Help.prototype.formatHelp.call(help, command, help).trimEnd().split("\n\n");
  const isLast = (part: string) => Number(!command.parent && part.startsWith("Options:"));
  return `${parts.sort((a, b) => isLast(a) - isLast(b)).join("\n\n")}\n`;
}

const VERB_WIDTH = "completion".length;

/** Verbs have a narrower column than flags, so that a summary fits on one line. */
function formatItem(term: string, width: number, description: string, help: Help): string {
  return Help.prototype.formatItem.call(help, term, term.startsWith("-") ? width : VERB_WIDTH, description, help);
}

export function buildProgram(): Command {
  const program = new Command("rollout")
    .description("Staged config rollouts for Kubernetes node fleets.")
    .version(VERSION)
    .configureHelp({ showGlobalOptions: true, subcommandTerm: (command) => command.name(), formatHelp, formatItem })
    .configureOutput({ outputError: (text, write) => write(text.split("\n").map(inert).join("\n")) })
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT_CODES.input))
    .showHelpAfterError("next: rollout --help")
    .addHelpText("after", EXIT_CODE_HELP);
  for (const flag of Object.values(GLOBAL)) program.addOption(flag);

  for (const [heading, verbs] of Object.entries(CATALOG)) {
    for (const verb of verbs) {
      const { usage, summary, examples, load, loadForClusters = load } = verb;
      const command = program.command(usage).helpGroup(`${heading}:`).summary(summary);
      for (const flag of Object.values(flagsOf(verb))) command.addOption(flag);
      command
        .description(describeVerb(verb))
        .showHelpAfterError(`next: rollout ${command.name()} --help`)
        .addHelpText("after", `\nExamples:\n${examples.map((example) => `  ${example}`).join("\n")}`)
        .action(async () => {
          const loading = command.getOptionValue("contexts") === undefined ? load() : loadForClusters();
          const [{ invoke }, run] = await Promise.all([import("./input/invocation.js"), loading]);
          process.exitCode = await invoke(command, run);
        });
    }
  }
  return program.commandsGroup("Help:").helpCommand("help [command]", "show the flags and examples of a command");
}
