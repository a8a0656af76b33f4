// A real image registry beside the control plane. Nodes know it as registry.test.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startProcess, tempDir } from "../support/processes.js";
import { tool } from "../support/tools.js";

export const REGISTRY = "registry.test";

export async function startRegistry() {
  const directory = tempDir("registry");
  const config = { version: "0.1", storage: { filesystem: { rootdirectory: directory } }, http: { addr: ":80" } };
  writeFileSync(join(directory, "config.yml"), JSON.stringify(config));
  const registry = startProcess(tool("docker-registry"), ["serve", join(directory, "config.yml")]);
  await registry.until(() => registry.output().includes("listening on"), "the registry");
  return {
    /** Each download so far, from its access log. */
    blobsServed: () =>
      [...registry.output().matchAll(/"GET \S+\/blobs\/(sha256:\w+)\S* HTTP\S+" 20\d (\d+)/g)].map(
        ([, digest, bytes]) => ({ digest, bytes: Number(bytes) }),
      ),

    /** Pushes an OCI archive, and returns the name by which nodes pull it. */
    async push(archive: string, name: string): Promise<string> {
      const places = [`oci-archive:${archive}`, `docker://127.0.0.1:80/${name}`];
      const { code, stderr } = await startProcess(tool("skopeo"), [
        "copy",
        "--all",
        "--dest-tls-verify=false",
        ...places,
      ]).exited;
      if (code !== 0) throw new Error(`Pushing ${name}: ${stderr}`);
      return `${REGISTRY}/${name}`;
    },
  };
}
