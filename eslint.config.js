import { dirname, relative, resolve, sep } from "node:path";
import js from "@eslint/js";
import globals from "globals";
import tseslint from "typescript-eslint";

const MODEL = ["base", "bucket", "record", "fleet", "layout", "store"];
const ASSESSING = [...MODEL, "health", "gates", "status"];
const engine = (...folders) => folders.map((folder) => `engine/${folder}`);
/** All that a program which embeds hashroll can import. */
const ENTRY_POINTS = engine("index.js", "format.js", "bucket/index.js");

/** What each folder, with its subfolders, may import. A row names only rows above it, so no two import each other. */
const MAY_IMPORT = {
  "engine/base": [],
  "engine/bucket": [],
  "engine/record": engine("base"),
  "engine/fleet": engine("base", "bucket", "record"),
  "engine/layout": engine("base", "record", "fleet"),
  "engine/store": engine("base", "record", "fleet"),
  "engine/presets": engine("base", "record", "fleet", "layout"),
  "engine/health": engine(...MODEL),
  "engine/gates": engine(...MODEL, "health"),
  "engine/status": engine(...MODEL, "health", "gates"),
  "engine/driver": engine(...ASSESSING, "presets"),
  "engine/operations": engine(...ASSESSING, "presets", "driver"),
  "engine/waves": engine(...ASSESSING, "driver", "operations"),
  "engine/agent": engine(...MODEL, "presets"),
  "engine/adapters": engine(...ASSESSING, "presets", "agent"),
  "engine/install": engine(...MODEL, "presets", "adapters"),
  "engine/controller": engine(...ASSESSING, "presets", "driver", "operations"),
  "engine/app": engine(
    ...ASSESSING,
    "presets",
    "driver",
    "operations",
    "waves",
    "agent",
    "adapters",
    "install",
    "controller",
  ),
  "cli/render": ENTRY_POINTS,
  "cli/flags": ENTRY_POINTS,
  "cli/input": [...ENTRY_POINTS, "cli/render", "cli/flags"],
  "cli/dashboard": [...ENTRY_POINTS, "cli/render", "cli/input"],
  "cli/demo": [...ENTRY_POINTS, "cli/render", "cli/input", "cli/dashboard"],
  "cli/verbs": [...ENTRY_POINTS, "cli/render", "cli/flags", "cli/input", "cli/dashboard", "cli/demo"],
  cli: ENTRY_POINTS,
};

const isWithin = (path, folder) => `${path}/`.startsWith(`${folder}/`);
const fromRoot = (path) => relative(import.meta.dirname, path).replaceAll(sep, "/");

/** Holds a file to its row of MAY_IMPORT. Unlike no-restricted-imports, it resolves paths and sees `import()`. */
function checkImports(context) {
  const file = fromRoot(context.filename);
  const folder = dirname(file).split("/").slice(0, 2).join("/");
  const rows = Object.keys(MAY_IMPORT);
  const notAbove = rows.slice(rows.indexOf(folder));
  const allowed = [folder, ...(MAY_IMPORT[folder] ?? []).filter((other) => !notAbove.includes(other))];
  return {
    "ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration"({ source }) {
      if (!source?.value?.startsWith(".")) return;
      const imported = fromRoot(resolve(dirname(context.filename), source.value));
      if (allowed.some((other) => isWithin(imported, other))) return;
      context.report({
        node: source,
        message: `${folder} may not import ${imported}. See MAY_IMPORT in eslint.config.js.`,
      });
    },
  };
}

const restrictImports = (regex, message) => ({
  "no-restricted-imports": ["error", { patterns: [{ regex, message, allowTypeImports: true }] }],
});

export default tseslint.config(
  { ignores: ["dist", "build", "**/*.generated.ts"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ["{engine,cli,bench,scripts}/**/*.{ts,tsx}"],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/no-confusing-void-expression": "off",
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "@typescript-eslint/no-unnecessary-condition": ["error", { allowConstantLoopConditions: true }],
      "@typescript-eslint/switch-exhaustiveness-check": ["error", { considerDefaultExhaustiveForUnions: true }],
    },
  },
  {
    files: ["{test,core-as,examples}/**/*.ts"],
    extends: [tseslint.configs.recommended],
    rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }] },
  },
  {
    files: ["{engine,cli}/**/*.{ts,tsx}"],
    plugins: { hashroll: { rules: { imports: { create: checkImports } } } },
    rules: { "hashroll/imports": "error" },
  },
  {
    // Only these folders touch the world. The others are handed it, so that a simulation can run the real code.
    files: ["engine/**/*.ts"],
    ignores: ["engine/{adapters,app}/**", "engine/presets/*/node/**"],
    rules: {
      ...restrictImports(
        "^node:(?!buffer$|crypto$|events$|path/posix$|util$|zlib$)",
        "This folder is given its I/O; it imports none.",
      ),
      "no-restricted-globals": ["error", "setTimeout", "setInterval", "fetch", "process", "performance"],
      "no-restricted-properties": [
        "error",
        { object: "Date", property: "now", message: "Time is an argument." },
        { object: "Math", property: "random", message: "Randomness is an argument." },
      ],
    },
  },
  { files: ["engine/bucket/**/*.ts"], rules: restrictImports("^(?!\\./)", "The root import is bucketing alone.") },
);
