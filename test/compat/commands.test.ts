// Every verb, flag, exit code, JSON field and route of each release still works.
import { describe, expect, test } from "vitest";
import { breaksBetween } from "./breaks.js";
import { recordingOf } from "./recordings.js";
import { CURRENT, RELEASES } from "./releases.js";
import { SCENARIOS } from "./scenarios/index.js";
import { play } from "./session.js";

describe.for(RELEASES)("release $name", { timeout: 600_000 }, (release) => {
  test.for(Object.keys(SCENARIOS))("%s", async (title) => {
    const { sessions } = await recordingOf(release, [title]);
    const { seen } = await play(SCENARIOS[title], CURRENT);
    expect(breaksBetween(sessions[title].seen, seen)).toEqual([]);
  });

  test("the scenarios type every verb and flag that its help lists", async () => {
    const { sessions, vocabulary } = await recordingOf(release, Object.keys(SCENARIOS));
    const commands = Object.values(sessions).flatMap(({ typed }) => typed.map((line) => line.split(" ")));
    const typed = new Set(commands.flatMap((words) => words.flatMap((word) => [word, `${words[0]} ${word}`])));
    expect(vocabulary).toEqual(expect.arrayContaining(["-n", "--json", "advance", "advance --to", "list -A"]));
    expect(vocabulary.filter((entry) => !typed.has(entry))).toEqual([]);
  });
});
