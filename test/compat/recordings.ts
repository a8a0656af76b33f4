// What a release showed in each scenario. A release never changes, so this is kept in recordings/ and committed, which
// halves the suite's work. When the scenarios change, the release plays them again and the file is written anew.
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { rollout } from "../support/rollout.js";
import type { Version } from "./releases.js";
import { scenariosOf } from "./scenarios/index.js";
import { play, type Session } from "./session.js";

interface Recording {
  /** The digest of the code that made it. */
  readonly madeBy: string;
  readonly vocabulary: readonly string[];
  readonly sessions: Record<string, Pick<Session, "typed" | "seen">>;
}

const HERE = import.meta.dirname;

function digestOfScenarios(): string {
  const scenarios = readdirSync(join(HERE, "scenarios")).map((name) => `scenarios/${name}`);
  const hash = createHash("sha256");
  for (const path of ["breaks.ts", "session.ts", ...scenarios.sort()]) hash.update(readFileSync(join(HERE, path)));
  return hash.digest("hex");
}

/** Each verb and each of its flags, as "verb" and "verb --flag", and the flags of every verb, as "--flag". */
async function vocabularyOf({ script }: Version): Promise<string[]> {
  const flagsIn = (help: string) => [...help.matchAll(/(?<=^ {2}|^ {2}-\w, )--?[a-z][\w-]*/gim)].map(([flag]) => flag);
  const { stdout: help } = await rollout(["--help"], { script });
  const common = flagsIn(help);
  const vocabulary = [...common];
  for (const [, verb] of help.matchAll(/^ {2}([a-z]+) {2}/gm)) {
    const flags = flagsIn((await rollout(["help", verb], { script })).stdout);
    vocabulary.push(verb, ...flags.filter((flag) => !common.includes(flag)).map((flag) => `${verb} ${flag}`));
  }
  return vocabulary;
}

/** JSON with a line for each thing that was typed or seen, so that a diff can be read. */
function inLines(value: unknown, depth = 4): string {
  if (depth === 0 || typeof value !== "object" || Array.isArray(value)) return JSON.stringify(value);
  const lines = Object.entries(value).map(([key, part]) => `${JSON.stringify(key)}: ${inLines(part, depth - 1)}`);
  return `{\n${lines.join(",\n")}\n}`;
}

/** The release's recording, with at least these scenarios in it. */
export async function recordingOf(release: Version, titles: readonly string[]): Promise<Recording> {
  const path = join(HERE, "recordings", `${release.name}.json`);
  const madeBy = digestOfScenarios();
  let recording: Recording = existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
  if (recording?.madeBy !== madeBy) recording = { madeBy, vocabulary: await vocabularyOf(release), sessions: {} };

  for (const title of titles.filter((each) => !recording.sessions[each])) {
    const { typed, seen } = await play(scenariosOf(release)[title], release);
    recording.sessions[title] = { typed, seen };
    writeFileSync(path, `${inLines(recording)}\n`);
  }
  return recording;
}
