// The image, as a registry, a scanner and a machine of each architecture see it.
import { hash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { VERSION, which } from "../../engine/index.js";
import { NODE_VERSION } from "../../scripts/single-file.js";
import { openRecord, V1, V2 } from "../agent/records.js";
import { describeWith } from "../support/describe-with.js";
import { freePort, startProcess, tempDir } from "../support/processes.js";
import { ROOT } from "../support/rollout.js";
import { tool } from "../support/tools.js";
import { runScript, succeed } from "./scripts.js";

const BUILD_MS = 600_000;
const EMULATORS = { amd64: "qemu-x86_64", arm64: "qemu-aarch64" };
const readJson = (path: string) => JSON.parse(readFileSync(path, "utf8"));
const skopeo = (...args: string[]) => succeed(tool("skopeo"), args);

async function startRegistry() {
  const [address, home] = [`127.0.0.1:${await freePort()}`, tempDir("registry")];
  const config = { version: "0.1", storage: { filesystem: { rootdirectory: home } }, http: { addr: address } };
  writeFileSync(join(home, "config.yaml"), JSON.stringify(config));
  const server = startProcess(tool("docker-registry"), ["serve", join(home, "config.yaml")]);
  await server.until(async () => (await fetch(`http://${address}/v2/`)).ok, "the registry");
  return { address, stop: () => server.stop() };
}

describeWith(["docker-registry", "skopeo", "syft", "unshare", ...Object.values(EMULATORS)], "the image", () => {
  const built = tempDir("built");
  let digest: string, pushed: string;
  const pulled: Record<string, { archive: string; root: string; config }> = {};

  beforeAll(async () => {
    digest = (await runScript("image.js", built)).trim().split(" ").at(-1);
    const registry = await startRegistry();
    pushed = `docker://${registry.address}/hashroll:${VERSION}`;
    await skopeo("copy", "--all", "--dest-tls-verify=false", `oci-archive:${built}/image.tar`, pushed);
    for (const architecture in EMULATORS) {
      const [archive, root] = [tempDir("pulled"), tempDir("root")];
      await skopeo(`--override-arch=${architecture}`, "copy", "--src-tls-verify=false", pushed, `oci:${archive}`);
      const blob = ({ digest }) => join(archive, "blobs", digest.replace(":", "/"));
      const manifest = readJson(blob(readJson(join(archive, "index.json")).manifests[0]));
      await succeed("tar", ["-xf", blob(manifest.layers[0]), "-C", root]);
      pulled[architecture] = { archive, root, config: readJson(blob(manifest.config)) };
    }
    return async () => void (await registry.stop());
  }, BUILD_MS);

  test("has, in a registry, the digest that its build printed", async () => {
    expect(`sha256:${hash("sha256", await skopeo("inspect", "--raw", "--tls-verify=false", pushed))}`).toBe(digest);
  });

  test("has the same bytes when it is built later, elsewhere, with other settings", { timeout: BUILD_MS }, async () => {
    const again = tempDir("again");
    await runScript("image.js", again, `cd /; umask 077; export TZ=Asia/Tokyo LC_ALL=C TMPDIR=${tempDir()}`);
    await succeed("diff", ["--recursive", "--brief", built, again]);
  });

  test("has programs that need nothing outside it", async () => {
    const { root, config } = pulled[process.arch === "x64" ? "amd64" : process.arch];
    const { Env, Entrypoint } = config.config;
    const script = `export ${Env.join(" ")}; ${Entrypoint[0]} --version; nsenter --version`;
    const printed = await succeed("unshare", ["--map-root-user", `--root=${root}`, "/bin/sh", "-ec", script]);
    expect(printed).toContain(`${VERSION}\nnsenter`);
  });

  test(
    "runs its arm64 programs under qemu, and that agent takes the side that `which` gives",
    { timeout: 300_000 },
    async () => {
      const { root, config } = pulled.arm64;
      const run = (path: string, args: string[]) =>
        succeed(tool(EMULATORS.arm64), ["-L", root, join(root, path), ...args]);
      expect(config.architecture).toBe("arm64");
      expect(await run("bin/sh", ["-c", "echo $((6 * 7))"])).toBe("42\n");
      expect(await run("usr/bin/nsenter", ["--version"])).toContain("util-linux");

      const record = await openRecord();
      await record.init(V1);
      await record.offer(V2, 0);
      const node = record.node("node-1");
      const { selectedAt } = await which(record.target, node.name);
      await record.advance(Number((selectedAt - 0.0001).toFixed(4)));
      await run("usr/local/bin/rollout", node.command({ once: true }));
      expect(node.files()).toEqual(V1);
      await record.advance(selectedAt);
      await run("usr/local/bin/rollout", node.command({ once: true }));
      expect(node.files()).toEqual(V2);
    },
  );

  test.for(Object.keys(EMULATORS))(
    "for %s, shows a scanner the packages that its list of contents has",
    async (name) => {
      const syft = async (...args: string[]) => {
        const env = { SYFT_CHECK_FOR_APP_UPDATE: "false", SYFT_CACHE_DIR: tempDir() };
        const { artifacts, distro } = JSON.parse(await succeed(tool("syft"), [...args, "-o", "json"], { env }));
        // It finds some a second time, under the names of their sources, from notes inside programs.
        const packages = artifacts.filter(({ foundBy }) => foundBy !== "elf-binary-package-cataloger");
        return { distro, packages: packages.map(({ name, version }) => `${name} ${version}`).sort() };
      };
      const list = join(built, `image-${name}.cdx.json`);
      // Without --from, a source that syft cannot read would send it to container engines and registries.
      const image = await syft("scan", "--from", "oci-dir", pulled[name].archive);
      const listed = await syft("convert", list);
      expect(image.distro.id).toBe("debian");
      expect([...image.packages, `node ${NODE_VERSION}`].sort()).toEqual(listed.packages);
      const { packages } = readJson(join(ROOT, "package-lock.json"));
      for (const library of ["js-yaml", "commander", "preact", "@kubernetes/client-node"])
        expect(image.packages).toContain(`${library} ${packages[`node_modules/${library}`].version}`);
      expect(image.packages.join()).toMatch(/libc6 2\.\d+/);
      expect(readJson(join(pulled[name].root, "usr/local/share/hashroll/contents.cdx.json"))).toEqual(readJson(list));
    },
  );
});
