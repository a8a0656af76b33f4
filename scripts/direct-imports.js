// The command imports the engine's entry points, as any program does. esbuild splits a bundle by file, and would have
// every verb load all that an entry point re-exports. This plugin sends each import to the file that defines it.
import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";

const ENTRY_IMPORT = /^import \{([^}]*)\} from "(.*\/engine\/(?:index|format))\.js";/gm;
const RE_EXPORT = /^export \{([^}]*)\} from "(.*)";/gm;

/** The names in "a, b as c, type D", without the types. */
const valuesIn = (list) =>
  list
    .split(",")
    .map((name) => name.trim())
    .filter((name) => name !== "" && !name.startsWith("type "));

function importFromOrigin(name, entry) {
  const [exported] = name.split(" as ");
  const line = [...readFileSync(entry, "utf8").matchAll(RE_EXPORT)].find(([, list]) =>
    valuesIn(list).includes(exported),
  );
  if (!line) throw new Error(`${entry} does not re-export ${exported}.`);
  return `import { ${name} } from ${JSON.stringify(resolve(dirname(entry), line[2]))};`;
}

/** @type {import("esbuild").Plugin} */
export const directImports = {
  name: "direct-imports",
  setup(build) {
    build.onLoad({ filter: /\.tsx?$/ }, ({ path }) => ({
      loader: "default",
      contents: readFileSync(path, "utf8").replace(ENTRY_IMPORT, (_, list, entry) =>
        valuesIn(list)
          .map((name) => importFromOrigin(name, resolve(dirname(path), `${entry}.ts`)))
          .join(""),
      ),
    }));
  },
};
