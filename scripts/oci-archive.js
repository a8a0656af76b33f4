// Packs a folder for each architecture as an image of one layer, in a tar of the OCI image layout. Needs GNU tar and gzip.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const MEDIA_TYPE = "application/vnd.oci.image";
/** With these, the same files give the same digest whoever packs them, and whenever. */
const REPRODUCIBLE = [
  "--sort=name",
  "--mtime=@0",
  "--owner=0",
  "--group=0",
  "--numeric-owner",
  "--mode=u=rwX,go=rX,a-s",
  "--format=gnu",
];

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** The zlib in Node.js gives other bytes on another processor. */
const gzip = (input) => execFileSync("gzip", ["--no-name"], { input, maxBuffer: Infinity });

function tar(directory, output) {
  const args = ["--create", `--file=${output}`, "--force-local", `--directory=${directory}`, ...REPRODUCIBLE, "."];
  return execFileSync("tar", args, { maxBuffer: Infinity });
}

/**
 * `roots` has the folders, by architecture. `name` is a whole reference, such as docker.io/library/hashroll:0.2.0.
 * `config` is the image's Entrypoint, Env, User and the like. Returns the image's digest.
 */
export function writeOciArchive({ roots, name, config, output }) {
  const layout = mkdtempSync(join(tmpdir(), "hashroll-"));
  const blobs = join(layout, "blobs/sha256");

  function addBlob(kind, bytes) {
    const hash = sha256(bytes);
    writeFileSync(join(blobs, hash), bytes);
    return { mediaType: `${MEDIA_TYPE}.${kind}`, digest: `sha256:${hash}`, size: bytes.length };
  }
  const addJson = (kind, value) => addBlob(`${kind}.v1+json`, Buffer.from(JSON.stringify(value)));

  function addImage([architecture, root]) {
    const layer = tar(root, "-");
    const platform = { os: "linux", architecture };
    const rootfs = { type: "layers", diff_ids: [`sha256:${sha256(layer)}`] };
    const manifest = addJson("manifest", {
      schemaVersion: 2,
      mediaType: `${MEDIA_TYPE}.manifest.v1+json`,
      config: addJson("config", { ...platform, config, rootfs }),
      layers: [addBlob("layer.v1.tar+gzip", gzip(layer))],
    });
    return { ...manifest, platform };
  }

  try {
    mkdirSync(blobs, { recursive: true });
    const manifests = Object.entries(roots).map(addImage);
    const image = addJson("index", { schemaVersion: 2, mediaType: `${MEDIA_TYPE}.index.v1+json`, manifests });
    // containerd names an imported image by the first. Registry tools select one by the second.
    const annotations = {
      "io.containerd.image.name": name,
      "org.opencontainers.image.ref.name": name.split(":").at(-1),
    };
    const index = { schemaVersion: 2, manifests: [{ ...image, annotations }] };
    writeFileSync(join(layout, "index.json"), JSON.stringify(index));
    writeFileSync(join(layout, "oci-layout"), JSON.stringify({ imageLayoutVersion: "1.0.0" }));
    tar(layout, output);
    return image.digest;
  } finally {
    rmSync(layout, { recursive: true });
  }
}
