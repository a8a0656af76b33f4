// What is in the image, in the forms that scanners read.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The page is bundled apart, so its library is not among the command's inputs. */
const IN_THE_PAGE = join(import.meta.dirname, "../node_modules/preact");

/** The npm packages that these files came from, each with its folder and the names of its licence files. */
export function npmPackagesOf(inputs) {
  const folders = inputs.flatMap((path) => /^.*\/node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
  const packages = [...new Set([...folders, IN_THE_PAGE])].map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const notices = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
    return [`${name}@${version}`, { name, version, license, folder, notices }];
  });
  return [...new Map(packages)].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, each]) => each);
}

/** A CycloneDX document. It has no time or serial number, so that it is the same in every build. */
export function billOfMaterials({ version, nodeVersion, npm, debian, debianRelease }) {
  const ofNpm = ({ name, version }) => ({ name, version, purl: `pkg:npm/${name.replace("@", "%40")}@${version}` });
  const ofDebian = ({ name, control }) => {
    const field = (key) => new RegExp(`^${key}: (.*)$`, "m").exec(control)[1];
    const qualifiers = `arch=${field("Architecture")}&distro=debian-${debianRelease}`;
    const version = field("Version");
    return { name, version, purl: `pkg:deb/debian/${name}@${encodeURIComponent(version)}?${qualifiers}` };
  };
  const node = {
    name: "node",
    version: nodeVersion,
    purl: `pkg:generic/node@${nodeVersion}`,
    cpe: `cpe:2.3:a:nodejs:node.js:${nodeVersion}:*:*:*:*:*:*:*`,
  };
  return {
    bomFormat: "CycloneDX",
    specVersion: "1.5",
    version: 1,
    metadata: { component: { type: "container", name: "hashroll", version } },
    components: [node, ...npm.map(ofNpm), ...debian.map(ofDebian)].map((each) => ({ type: "library", ...each })),
  };
}
