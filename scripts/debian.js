// Fetches Debian's packages with apt, which checks them against Debian's keys. Nothing is installed.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";

const apt = (args, cwd) => execFileSync("apt-get", args, { cwd, encoding: "utf8", stdio: "pipe" });

/** DEBIAN_MIRROR, or else the mirror that this system uses. */
function mirror() {
  if (!existsSync(KEYRING)) throw new Error(`${KEYRING} is missing. Run: apt-get install debian-archive-keyring`);
  const sources = ["/etc/apt/sources.list.d/debian.sources", "/etc/apt/sources.list"].filter(existsSync);
  const text = sources.map((path) => readFileSync(path, "utf8")).join("\n");
  const found = process.env.DEBIAN_MIRROR || /^(?:URIs:|deb) +(\S+\/debian)\/?(?:\s|$)/m.exec(text)?.[1];
  if (!found) throw new Error("This system uses no mirror of Debian. Set DEBIAN_MIRROR to the URL of one.");
  return found;
}

/** Unpacks each package under `work`, and returns its folder and the text of its control file. */
export function unpackDebian({ suite, architecture, names, withSecurityUpdates, work }) {
  const main = mirror();
  const sources = [`${main} ${suite}`];
  if (withSecurityUpdates) sources.push(`${main.replace(/\/debian(?=\/|$)/, "$&-security")} ${suite}-security`);
  mkdirSync(join(work, "lists/partial"), { recursive: true });
  // A snapshot of the archive is out of date by design.
  const trust = `[signed-by=${KEYRING} check-valid-until=${process.env.DEBIAN_MIRROR ? "no" : "yes"}]`;
  writeFileSync(join(work, "sources.list"), sources.map((source) => `deb ${trust} ${source} main\n`).join(""));
  const options = [
    `Dir::Etc::SourceList=${work}/sources.list`,
    "Dir::Etc::SourceParts=/dev/null",
    "Dir::Etc::PreferencesParts=/dev/null",
    `Dir::State::Lists=${work}/lists`,
    "Dir::State::Status=/dev/null",
    `Dir::Cache=${work}`,
    `APT::Architecture=${architecture}`,
    `APT::Architectures=${architecture}`,
    "APT::Update::Error-Mode=any",
    "Acquire::Languages=none",
  ].flatMap((option) => ["-o", option]);
  apt(["-qq", ...options, "update"], work);
  apt(["-qq", ...options, "download", ...names], work);

  const files = readdirSync(work);
  return names.map((name) => {
    const file = files.find((each) => each.startsWith(`${name}_`));
    execFileSync("dpkg-deb", ["--extract", file, name], { cwd: work });
    const control = execFileSync("dpkg-deb", ["--field", file], { cwd: work, encoding: "utf8" });
    return { name, folder: join(work, name), control };
  });
}
