import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { runProcess, tempDir } from "./processes.js";
import { ROOT } from "./rollout.js";

async function must(command: string, args: string[], cwd: string) {
  const exit = await runProcess(command, args, { cwd });
  if (exit.code !== 0) throw new Error(`${command} ${args.join(" ")}: ${exit.stderr}`);
  return exit.stdout;
}

/**
 * An empty project with the tarball of `npm pack` unpacked in its node_modules. Tests reach no registry, so the
 * package's declared dependencies, and no others, are linked in from this checkout.
 */
export async function installPacked() {
  const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  // Packed from a copy with no `prepare`, which would rebuild dist/ under the other tests.
  const source = tempDir("source");
  for (const path of [...manifest.files, "README.md", "LICENSE"].filter((each) => existsSync(join(ROOT, each))))
    cpSync(join(ROOT, path), join(source, path), { recursive: true });
  writeFileSync(join(source, "package.json"), JSON.stringify({ ...manifest, scripts: {} }));
  const [{ filename }] = JSON.parse(await must("npm", ["pack", "--json", "--offline"], source));
  const tarball = join(source, filename);

  const project = tempDir("project");
  const modules = join(project, "node_modules");
  const installed = join(modules, "hashroll");
  const link = (target: string, path: string) => {
    mkdirSync(dirname(path), { recursive: true });
    symlinkSync(relative(dirname(path), target), path);
  };
  mkdirSync(installed, { recursive: true });
  await must("tar", ["-xzf", tarball, "--strip-components=1"], installed);
  writeFileSync(join(project, "package.json"), JSON.stringify({ name: "user", type: "module" }));
  for (const name of [...Object.keys(manifest.dependencies), "@types/node"])
    link(join(ROOT, "node_modules", name), join(modules, name));
  for (const [name, path] of Object.entries<string>(manifest.bin))
    link(join(installed, path), join(modules, ".bin", name));
  return { project, tarball, installed, bin: join(modules, ".bin") };
}
