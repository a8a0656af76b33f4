// image.js [ARCHIVE [EXECUTABLE]]: the container image as an OCI archive, with no container engine. Linux with glibc only.
import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { writeOciArchive } from "./oci-archive.js";

const [output = "build/image.tar", executable = "build/rollout"] = process.argv.slice(2);
const { version } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
const USER = 65532;

function fail(message) {
  console.error(message);
  process.exit(1);
}

function findProgram(name, debianPackage) {
  const paths = (process.env.PATH ?? "").split(delimiter).map((directory) => join(directory, name));
  return paths.find(existsSync) ?? fail(`${name} is not on PATH. On Debian: apt-get install ${debianPackage}`);
}

/** The shared libraries that a program loads, and its loader. */
function librariesOf(program) {
  const listing = execFileSync(findProgram("ldd", "libc-bin"), [program], { encoding: "utf8" });
  return listing.match(/\/\S+(?= \(0x)/g) ?? [];
}

/** Before 2.34, glibc looks up host names with libraries that it opens later, so ldd does not list them. */
function resolversBeside(libraries) {
  const libc = libraries.find((path) => path.endsWith("/libc.so.6")) ?? fail("The image needs a Linux with glibc.");
  const names = ["libnss_files.so.2", "libnss_dns.so.2", "libresolv.so.2"];
  return names.map((name) => join(dirname(libc), name)).filter(existsSync);
}

if (process.platform !== "linux") fail("The image is made of this system's own programs, so build it on Linux.");
if (!existsSync(executable)) fail(`There is no executable at ${executable}. Build it: npm run executable`);

// Hooks run in /bin/sh, and the DaemonSet restarts the host's kubelet with nsenter.
const programs = {
  "/usr/local/bin/rollout": resolve(executable),
  "/bin/sh": "/bin/sh",
  "/usr/bin/nsenter": findProgram("nsenter", "util-linux"),
};
const linked = Object.values(programs).flatMap(librariesOf);
const libraries = [...new Set([...linked, ...resolversBeside(linked)])];

const root = mkdtempSync(join(tmpdir(), "hashroll-"));
function inImage(path) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  return join(root, path);
}

try {
  for (const [path, source] of Object.entries(programs)) copyFileSync(source, inImage(path));
  for (const path of libraries) copyFileSync(path, inImage(path));
  writeFileSync(inImage("/etc/passwd"), `root:x:0:0::/:/bin/sh\nhashroll:x:${USER}:${USER}::/:/bin/sh\n`);
  writeFileSync(inImage("/etc/nsswitch.conf"), "hosts: files dns\n");
  const config = {
    Entrypoint: ["rollout"],
    User: String(USER),
    // After nsenter this is searched on the host too, for systemctl.
    Env: ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
    Labels: { "org.opencontainers.image.title": "hashroll", "org.opencontainers.image.version": version },
  };
  // The name is what a kubelet makes of the manifests' default, hashroll:VERSION.
  const digest = writeOciArchive({ root, name: `docker.io/library/hashroll:${version}`, config, output });
  console.log(`${resolve(output)} ${digest}`);
} finally {
  rmSync(root, { recursive: true });
}
