import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import * as engine from "../../engine/index.js";
import { openRecord, V1 } from "../agent/records.js";
import { launchBrowser, startServing } from "../support/browser.js";
import { describeWith } from "../support/describe-with.js";
import { directoryOf, filesOf, rollout } from "../support/rollout.js";

const NAMES = Array.from({ length: 40 }, (_, index) => `node-${index}`);
const MARKUP = '<img src=x onerror="document.title=1">';

/** A record at 50% with a fleet in two zones, and its dashboard. */
async function serve() {
  const record = await openRecord({ fleet: NAMES.map((name) => ({ name, labels: {} })) });
  await record.init(V1);
  await record.offer({ "app.conf": MARKUP }, 50, { strategy: { stages: [50], bake: "1h" } });
  const csv = `name,zone\n${NAMES.map((name, index) => `${name},zone-${index % 2}\n`).join("")}`;
  const { dir, name } = record.flags;
  const server = await startServing([
    "dashboard",
    "--dir",
    dir,
    "--name",
    name,
    "--fleet",
    join(directoryOf({ csv }), "csv"),
  ]);
  onTestFinished(() => server.stop("SIGKILL"));
  return { record, server };
}

/** Each node follows the record in this process, and is well unless it is told to fail. */
function startFollowers(record) {
  const updates = new Map();
  const following = NAMES.map((node) => {
    const stop = new AbortController();
    const loop = async () => {
      for await (const update of engine.follow({ ...record.flags, node, signal: stop.signal })) {
        updates.set(node, update);
        update.healthy();
      }
    };
    return { stop, ended: loop() };
  });
  onTestFinished(() => Promise.all(following.map(({ stop, ended }) => (stop.abort(), ended))));
  return updates;
}

describeWith(["chromium"], "the dashboard in Chromium", () => {
  let browser;
  beforeAll(async () => (browser = await launchBrowser()));
  afterAll(() => browser?.close());

  async function open(url) {
    const page = await browser.newPage({ permissions: ["clipboard-read", "clipboard-write"] });
    const strays = [];
    page.on("request", (sent) => sent.url().startsWith(url) || strays.push(sent.url()));
    page.on("pageerror", (error) => strays.push(error.message));
    page.on("console", (message) => /Content Security/.test(message.text()) && strays.push(message.text()));
    onTestFinished(async () => (await page.close(), expect(strays).toEqual([])));
    await page.goto(url);
    const shows = (selector, text, timeout = 20_000) =>
      expect.poll(async () => (await page.locator(selector).allInnerTexts()).join("\n"), { timeout }).toMatch(text);
    return { page, shows };
  }

  test("it follows a rollout live: stages, gates, a comparison, then a failure, all as text", async () => {
    const { record, server } = await serve();
    const updates = startFollowers(record);
    const { page, shows } = await open(server.url);
    const samples = NAMES.map((node, index) => ({ labels: { node }, value: 100 + index }));
    const strategy = { compare: [{ name: "latency", query: "q" }] };
    const running = engine.run(record.target, { strategy, metrics: { query: async () => samples } });
    await shows(".legend", /20 on new\s+20 on old/);
    await shows(".stages", /50%\s+20 nodes · (59m|1h).* left/);
    await shows(".compared", /new\s+median [\d.]+, 20 nodes\s+old\s+median/);
    await shows("pre", `+${MARKUP}`);

    const [canary, update] = [...updates].find(([, { side }]) => side === "new");
    update.fail(`${MARKUP}\u202e`);
    await running;
    await shows("header", "rolled-back at 0%");
    await shows(".gate", `failed on ${canary}: ${MARKUP}\\u202e`);
    await shows("table", /rollback to 0%[^]*advance to 50%/);
    await shows("nav", "rolled-back at 0%");
    expect(await page.locator("main img").count()).toBe(0);
  });

  test("by keyboard, the slider previews what plan says, and its command works", async () => {
    const { record, server } = await serve();
    const { page, shows } = await open(server.url);
    await page.getByRole("slider").focus();
    for (const key of ["PageUp", "PageUp", "ArrowRight"]) await page.keyboard.press(key);
    const { changing } = await engine.plan(record.target, 70.5);
    await shows(
      ".preview",
      `70.5% would move ${changing.length} nodes to the new side: ${changing.slice(0, 3).join(", ")}`,
    );
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await shows("button", "Copied");
    const command = await page.evaluate(() => navigator.clipboard.readText());
    expect((await rollout(command.split(" ").slice(1))).code).toBe(0);
    await shows("header", "progressing at 70.5%");
  });

  test("a node and its error are found by search, pointer or arrow keys, in light and dark", async () => {
    const { record, server } = await serve();
    const [first] = (await engine.plan(record.target, 0)).changing.toReversed();
    await record.node(first).once({ validate: "echo no such module; exit 1" });
    const { page, shows } = await open(server.url);
    await page.getByRole("searchbox").fill("SUCH MODULE");
    await shows(".nodes", new RegExp(`^✕ ${first} failed.*\\n.*no such module$`));
    await page.keyboard.press("Tab");
    await page.keyboard.press("ArrowRight");
    await shows(".pointed", /node-\d+ silent/);
    const { x, y } = await page.locator(".map").boundingBox();
    const cell = { x: 8, y: 30 + 58 * (NAMES.indexOf(first) % 2) };
    await page.mouse.move(x + cell.x, y + cell.y);
    await shows(".pointed", `${first} failed`);

    const colour = () =>
      page.evaluate(
        (at) => [...document.querySelector("canvas").getContext("2d").getImageData(at.x, at.y, 1, 1).data],
        cell,
      );
    expect(await colour()).toEqual([0xd1, 0x24, 0x2f, 255]);
    await page.emulateMedia({ colorScheme: "dark" });
    await expect.poll(colour).toEqual([0xff, 0x6b, 0x70, 255]);
  });

  test("it moves between records, and says when what it shows is stale", async () => {
    const { record, server } = await serve();
    await engine.init({ ...record.target, ref: { ...record.target.ref, name: "other" } }, filesOf(V1));
    const { page, shows } = await open(server.url);
    await page.getByRole("link", { name: /other/ }).click();
    await shows("header", /other\s+stable/);
    await page.goBack();
    await shows("header", "at 50%");
    server.signal("SIGSTOP");
    await shows("[role=alert]", "Out of date. The dashboard's process is not answering.");
    server.signal("SIGCONT");
    await record.remove();
    await shows("[role=alert]", "Out of date. There is no record");
  });

  test("rollout demo --dashboard begins when the page is opened", async () => {
    const demo = await startServing(["demo", "--dashboard"]);
    onTestFinished(() => demo.stop());
    const { shows } = await open(demo.url);
    await shows(".legend", /\d on new\s+23\d on old/, 60_000);
  }, 180_000);
});

test("the server listens on loopback, changes nothing, and refuses another site's name for it", async () => {
  const { server } = await serve();
  const status = async (path, options) => {
    const [response] = await once(request(server.url + path, options).end(), "response");
    return response.destroy().statusCode;
  };
  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect(await status("board", {})).toBe(200);
  expect(await status("board", { headers: { host: "rebound.example" } })).toBe(403);
  expect(await status("board", { headers: { "sec-fetch-site": "cross-site" } })).toBe(403);
  expect(await status("board", { method: "POST" })).toBe(405);
  expect(await status("%2e%2e/package.json", {})).toBe(404);
});
