// Bundles the dashboard's page and embeds it in a source file, so that a single-file executable serves it too.
import { writeFileSync } from "node:fs";
import { basename, extname, join } from "node:path";
import { build } from "esbuild";
import { directImports } from "./direct-imports.js";

const DASHBOARD = join(import.meta.dirname, "../cli/dashboard/");
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml" };

export async function buildPage() {
  const { outputFiles } = await build({
    absWorkingDir: DASHBOARD,
    entryPoints: ["page/index.html", "page/icon.svg", "page/main.tsx", "page/style.css"],
    loader: { ".html": "copy", ".svg": "copy" },
    outdir: "assets",
    write: false,
    bundle: true,
    plugins: [directImports],
    minify: true,
    format: "esm",
    target: "es2023",
    logLevel: "warning",
  });
  const assets = outputFiles.map(({ path, text }) => [
    `/${basename(path).replace("index.html", "")}`,
    { type: TYPES[extname(path)], text },
  ]);
  writeFileSync(
    `${DASHBOARD}assets.generated.ts`,
    "// Built from cli/dashboard/page/ by scripts/build-page.js.\n" +
      `export const ASSETS = new Map<string, { type: string; text: string }>(${JSON.stringify(assets)});\n`,
  );
}
