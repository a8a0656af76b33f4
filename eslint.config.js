import js from "@eslint/js";
import globals from "globals";
import tseslint from "typescript-eslint";

const PURE = ["rollout", "codec", "fleet", "gates", "status", "presets", "install"];
const folders = (...names) => `(^|/)(${names.join("|")})/`;
const builtInIo = {
  regex: "^node:(?!buffer$|crypto$|util$)",
  message: "This layer is given its I/O; it imports none.",
};

/** Import directions: each layer lists what it may not reach. docs/architecture.md draws them. */
const layer = (files, ...patterns) => ({ files, rules: { "no-restricted-imports": ["error", { patterns }] } });
const below = (...names) => ({ regex: folders(...names), message: "Imports point down the layers, never up." });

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

  layer(["engine/**"], below("cli")),
  layer(["engine/bucket/**"], { regex: "^(?!\\./)", message: "The root import is bucketing alone." }),
  layer(
    [`engine/{${PURE}}/**`],
    below("storage", "driver", "operations", "controller", "agent", "adapters", "cli"),
    builtInIo,
  ),
  layer(["engine/storage/**"], below("driver", "operations", "controller", "agent", "adapters", "cli"), builtInIo),
  layer(["engine/driver/**"], below("operations", "controller", "agent", "adapters", "cli"), builtInIo),
  layer(["engine/operations/**"], below("controller", "agent", "adapters", "cli"), builtInIo),
  layer(["engine/controller/**"], below("agent", "adapters", "cli"), builtInIo),
  layer(["engine/agent/**"], below("driver", "operations", "controller", "adapters", "cli"), builtInIo),
  {
    files: [`engine/{bucket,${PURE},storage,operations,controller,agent,driver}/**`],
    rules: {
      "no-restricted-globals": ["error", "setTimeout", "setInterval", "fetch", "process", "performance"],
      "no-restricted-properties": [
        "error",
        { object: "Date", property: "now", message: "Time is an argument." },
        { object: "Math", property: "random", message: "Randomness is an argument." },
      ],
    },
  },
);
