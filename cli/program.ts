import { Command } from "commander";
import { EXIT_CODES } from "../engine/base/errors.js";
import { VERSION } from "../engine/base/version.js";
import { CATALOG } from "./catalog/index.js";
import { GLOBAL } from "./catalog/options.js";
import { describeVerb } from "./catalog/verb.js";
import { inert } from "./render/inert.js";

const EXIT_CODE_HELP = `
Exit codes:
  0 done   1 could not reach or finish   2 bad usage or input
  3 refused, paused or holding   4 the candidate failed and was rolled back

Try it with no cluster: rollout demo`;

export function buildProgram(): Command {
  const program = new Command("rollout")
    .description("Staged config rollouts for Kubernetes node fleets.")
    .version(VERSION)
    .configureHelp({ showGlobalOptions: true, subcommandTerm: (command) => command.name() })
    .configureOutput({ outputError: (text, write) => write(text.split("\n").map(inert).join("\n")) })
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT_CODES.input))
    .commandsGroup("Help:")
    .helpCommand("help [command]", "show the flags and examples of a command")
    .showHelpAfterError("next: rollout --help")
    .addHelpText("after", EXIT_CODE_HELP);
  for (const option of GLOBAL) program.addOption(option);

  for (const [heading, verbs] of Object.entries(CATALOG)) {
    for (const verb of verbs) {
      const { usage, summary, options, examples, load } = verb;
      const command = program.command(usage).helpGroup(`${heading}:`).summary(summary);
      for (const option of options) command.addOption(option);
      command
        .description(describeVerb(verb))
        .showHelpAfterError(`next: rollout ${command.name()} --help`)
        .addHelpText("after", `\nExamples:\n${examples.map((example) => `  ${example}`).join("\n")}`)
        .action(async () => {
          const [{ invoke }, code] = await Promise.all([import("./invocation.js"), load()]);
          process.exitCode = await invoke(command, code.default);
        });
    }
  }
  return program;
}
