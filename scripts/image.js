// image.js [FOLDER]: writes image.tar, an OCI archive for amd64 and arm64, with no container engine. Beside it go each
// architecture's executable and list of contents. Of the builder's own files, none goes in.
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { unpackDebian } from "./debian.js";
import { billOfMaterials, npmPackagesOf } from "./image-contents.js";
import { writeOciArchive } from "./oci-archive.js";
import { inScratchFolder } from "./scratch.js";
import { bundleForNode, NODE_BUILDS, NODE_VERSION, unpackNode, writeExecutable } from "./single-file.js";

const folder = resolve(process.argv[2] ?? "build");
const { version, license } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
const USER = 65532;
const DEBIAN = { suite: "trixie", release: "13" };

/** What is taken from each package. Hooks run in /bin/sh, and the DaemonSet restarts the host's kubelet with nsenter. */
const FROM_DEBIAN = {
  "base-files": /^etc\/(os-release|debian_version)$/,
  dash: /^usr\/bin\/sh$/,
  "util-linux": /^usr\/bin\/nsenter$/,
  libc6: /^usr\/lib(64)?\/ld-linux|\/lib(c|m|dl|pthread)\.so\.\d$/,
  "libstdc++6": /\.so\.6$/,
  "libgcc-s1": /\.so\.1$/,
  // It has the copyright file of the two above.
  "gcc-14-base": /^$/,
  libselinux1: /\.so\.1$/,
  "libpcre2-8-0": /\.so\.0$/,
};

const CONFIG = {
  Entrypoint: ["rollout"],
  User: String(USER),
  // After nsenter this is searched on the host too, for systemctl.
  Env: ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
  Labels: {
    "org.opencontainers.image.title": "hashroll",
    "org.opencontainers.image.version": version,
    "org.opencontainers.image.licenses": license,
  },
};

/** Returns the folder that holds the image's files for this architecture. */
async function buildRoot(architecture, { blob, inputs }, work) {
  const root = join(work, `root-${architecture}`);
  function inImage(path) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    return join(root, path);
  }

  const debian = unpackDebian({
    suite: DEBIAN.suite,
    architecture,
    names: Object.keys(FROM_DEBIAN),
    withSecurityUpdates: true,
    work: join(work, `debian-${architecture}`),
  });
  for (const { name, folder, control } of debian) {
    const isWanted = (path) => FROM_DEBIAN[name].test(path) || path === `usr/share/doc/${name}/copyright`;
    const paths = readdirSync(folder, { recursive: true }).filter(isWanted);
    for (const path of paths) copyFileSync(join(folder, path), inImage(path));
    // Scanners look here in an image that has no package manager.
    writeFileSync(inImage(`var/lib/dpkg/status.d/${name}`), control);
  }
  for (const name of ["bin", "lib", "lib64"])
    if (existsSync(join(root, "usr", name))) symlinkSync(`usr/${name}`, join(root, name));
  writeFileSync(inImage("etc/passwd"), `root:x:0:0::/:/bin/sh\nhashroll:x:${USER}:${USER}::/:/bin/sh\n`);
  writeFileSync(inImage("etc/nsswitch.conf"), "hosts: files dns\n");

  const executable = join(folder, `rollout-linux-${architecture}`);
  await writeExecutable({ blob, architecture, output: executable, work });
  copyFileSync(executable, inImage("usr/local/bin/rollout"));

  // A scanner cannot see into the executable, so what is bundled in it is described beside it.
  const share = "usr/local/share/hashroll";
  const npm = npmPackagesOf(inputs);
  for (const { name, version, license, folder, notices } of npm) {
    const home = `${share}/node_modules/${name}@${version}`;
    writeFileSync(inImage(`${home}/package.json`), JSON.stringify({ name, version, license }));
    for (const file of notices) copyFileSync(join(folder, file), inImage(`${home}/${file}`));
  }
  copyFileSync(new URL("../LICENSE", import.meta.url), inImage(`${share}/LICENSE`));
  copyFileSync(join(unpackNode(architecture, work), "LICENSE"), inImage(`${share}/LICENSE.node`));
  const bill = billOfMaterials({ version, nodeVersion: NODE_VERSION, npm, debian, debianRelease: DEBIAN.release });
  for (const path of [inImage(`${share}/contents.cdx.json`), join(folder, `image-${architecture}.cdx.json`)])
    writeFileSync(path, `${JSON.stringify(bill, null, 2)}\n`);
  return root;
}

await inScratchFolder(async (work) => {
  mkdirSync(folder, { recursive: true });
  const bundle = await bundleForNode(work);
  const roots = {};
  for (const architecture in NODE_BUILDS) roots[architecture] = await buildRoot(architecture, bundle, work);
  const output = join(folder, "image.tar");
  // The name is what a kubelet makes of the manifests' default, hashroll:VERSION.
  const digest = writeOciArchive({ roots, name: `docker.io/library/hashroll:${version}`, config: CONFIG, output });
  console.log(`${output} ${digest}`);
});
