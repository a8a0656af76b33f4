// Every verb, flag, exit code, JSON field and route of each release still works.
import { describe, expect, test } from "vitest";
import { breaksBetween } from "./breaks.js";
import { recordingOf } from "./recordings.js";
import { CURRENT, RELEASES, type Version } from "./releases.js";
import { scenariosOf } from "./scenarios/index.js";
import { play, type Session } from "./session.js";

/** What this checkout showed, by title. It plays each scenario once, however many releases there are. */
const played = new Map<string, Promise<Session>>();

/** The default image is tagged with the version's own number, and a notice's id is a digest that covers its time. */
function comparable(seen: unknown, { number }: Version) {
  const text = JSON.stringify(seen).replaceAll(`"hashroll:${number}"`, '"<image>"');
  return JSON.parse(text.replace(/"id":"[0-9a-f]{16}"/g, '"id":"<digest>"'));
}

describe.for(RELEASES)("release $name", { timeout: 600_000 }, (release) => {
  const scenarios = scenariosOf(release);

  test.for(Object.keys(scenarios))("%s", async (title) => {
    const { sessions } = await recordingOf(release, [title]);
    if (!played.has(title)) played.set(title, play(scenarios[title], CURRENT));
    const { seen } = await played.get(title);
    expect(breaksBetween(comparable(sessions[title].seen, release), comparable(seen, CURRENT))).toEqual([]);
  });

  test("the scenarios type every verb and flag that its help lists", async () => {
    const { sessions, vocabulary } = await recordingOf(release, Object.keys(scenarios));
    const commands = Object.values(sessions).flatMap(({ typed }) => typed.map((line) => line.split(" ")));
    const typed = new Set(commands.flatMap((words) => words.flatMap((word) => [word, `${words[0]} ${word}`])));
    expect(vocabulary).toEqual(expect.arrayContaining(["-n", "--json", "advance", "advance --to", "list -A"]));
    expect(vocabulary.filter((entry) => !typed.has(entry))).toEqual([]);
  });
});
