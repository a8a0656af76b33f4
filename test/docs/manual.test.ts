import { existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { buildProgram } from "../../cli/program.js";
import { parseAgentSettings } from "../../engine/app/agent-settings.js";
import { parseStrategyFile } from "../../engine/index.js";
import { installPacked } from "../support/packed.js";
import { runProcess } from "../support/processes.js";
import { ROOT } from "../support/rollout.js";

const MANUAL = readdirSync(join(ROOT, "docs"), { recursive: true }).map((name) => `docs/${name}`);
const PAGES = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", ...MANUAL].filter((path) => path.endsWith(".md"));
const read = (path) => readFileSync(join(ROOT, path), "utf8");
const blockIn = (text, language) => new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``).exec(text)[1];

test("the quick start runs as written, from the packed package", async () => {
  const { project, bin } = await installPacked();
  const script = blockIn(read("README.md").split("## Quick start")[1], "sh");
  const env = { PATH: bin + delimiter + process.env.PATH };
  const { code, stdout, stderr } = await runProcess("sh", ["-e", "-c", script], { cwd: project, env });
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/Moves 25 nodes[^]*new side\nworkers: 4[^]*Moves 25 nodes[^]*old side\nworkers: 2/);
});

test("every link leads to a file, and to a heading in it", () => {
  const slug = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .trim()
      .replaceAll(" ", "-");
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, file, anchor]) => {
      const path = file ? join(dirname(page), file) : page;
      const found =
        existsSync(join(ROOT, path)) &&
        (!anchor ||
          read(path)
            .match(/^#+ .*/gm)
            .map(slug)
            .includes(anchor));
      return found ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test("every command that the manual shows has the flags that it is given", () => {
  const program = buildProgram();
  const shown = PAGES.flatMap((page) => [
    ...read(page)
      .replaceAll("\\\n", "")
      .matchAll(/\brollout ([a-z]+)( [^`|&#'\n]*)/g),
  ]);
  expect(shown.length).toBeGreaterThan(50);
  const unknown = shown.flatMap(([line, verb, rest]) => {
    const command = program.commands.find((each) => each.name() === verb);
    const known = [...program.options, ...(command?.options ?? [])].map(({ long }) => long);
    return command && (rest.match(/--[a-z-]+/g) ?? []).some((flag) => !known.includes(flag)) ? line : [];
  });
  expect(unknown).toEqual([]);
});

test.for(["index", "format"])("the library's page has every name that engine/%s.ts exports", (entry) => {
  const page = read("docs/library.md");
  const isShown = (name) => new RegExp(`\`${name}\`|import \\{[^}]*\\b${name}\\b`).test(page);
  const functionOf = (name) => name.replace(/^(.)(.*)Options$/, (_, first, rest) => first.toLowerCase() + rest);
  const source = ts.createSourceFile("", read(`engine/${entry}.ts`), ts.ScriptTarget.Latest);
  const names = source.statements.flatMap(({ exportClause }) => exportClause.elements.map(({ name }) => name.text));
  expect(names.length).toBeGreaterThan(10);
  expect(names.filter((name) => !isShown(name) && !isShown(functionOf(name)))).toEqual([]);
});

test("the manual's config files are read", () => {
  const yamlIn = (page, heading = "#") =>
    Buffer.from(blockIn(read(`docs/${page}.md`).split(heading).slice(1).join(heading), "yaml"));
  expect(parseStrategyFile(yamlIn("strategy"), "").compare).toHaveLength(1);
  for (const bytes of [
    yamlIn("agent"),
    yamlIn("configuring", "## Control-plane flags"),
    Buffer.from(read("deploy/systemd/agent.yaml")),
  ])
    expect(Object.keys(parseAgentSettings(bytes, ""))).not.toEqual([]);
});
