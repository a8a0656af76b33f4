import { once } from "node:events";
import { createServer, request } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import * as engine from "../../engine/index.js";
import { encodeInventory } from "../../engine/record/inventory.js";
import { V1 } from "../agent/records.js";
import { describeWith } from "../support/describe-with.js";
import { filesOf, rollout } from "../support/rollout.js";
import { MARKUP, NAMES, serve, startDashboard, startFollowers, useBrowser } from "./pages.js";

const [TARGET, ACTUAL, ALERT] = ["[aria-label=Target]", "[aria-label=Actual]", "[role=alert]"];
const FEW = NAMES.slice(0, 4);

const typed = (command) => rollout(command.split(" ").slice(1));
const offered = (page) => page.locator("[aria-label=Commands] .toolbar button:enabled").allInnerTexts();

/** A proxy in front of the dashboard, whose `status` and `delayMs` can be changed. */
async function startProxy(url) {
  const proxy = { url: "", to: url, status: undefined, delayMs: 0 };
  const server = createServer((incoming, outgoing) => {
    const refuse = () => outgoing.writeHead(proxy.status ?? 502, { "content-type": "text/html" }).end("Bad Gateway");
    if (proxy.status) return refuse();
    const answered = (answer) =>
      setTimeout(() => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)), proxy.delayMs);
    request(proxy.to + incoming.url.slice(1), answered)
      .on("error", refuse)
      .end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(proxy, { url: `http://127.0.0.1:${server.address().port}/` });
}

describeWith(["chromium"], "the dashboard in Chromium", () => {
  const open = useBrowser();

  test("it compares what nodes run when it is asked to, and shows their files' names as text", async () => {
    const { record, server } = await serve({ names: FEW });
    for (const node of FEW) {
      const isOdd = node === FEW[1];
      const layers = [{ source: isOdd ? MARKUP : "a.conf", kind: "file", settings: [[["maxPods"], isOdd ? 30 : 200]] }];
      const inventory = encodeInventory([{ name: "kubelet", layers, unmanaged: isOdd ? [MARKUP] : [] }]);
      const report = { format: 1, node, state: "ready", version: "0", everyMs: 60_000, inventory };
      await record.target.store.putReport(record.target.ref, report);
    }
    const { page, shows, textOf } = await open(server.url);
    await page.getByRole("button", { name: "Compare the nodes" }).click();
    await shows(
      "[aria-label=Inventory]",
      /4 nodes in 2 groups[^]*1 node: node-1\s+maxPods\s+30[^]*3 nodes.*\s+maxPods\s+200/,
    );
    expect(await textOf("[aria-label=Inventory] li")).toBe(`${MARKUP} on 1 node: node-1`);
  });

  test("it follows a rollout live: stages, gates, a comparison, then a failure, all as text", async () => {
    const { record, server } = await serve();
    const updates = startFollowers(record);
    const { page, shows } = await open(server.url);
    const samples = NAMES.map((node, index) => ({ labels: { node }, value: 100 + index }));
    const strategy = { compare: [{ name: "latency", query: "q" }] };
    const running = engine.run(record.target, { strategy, metrics: { query: async () => samples } });
    await shows(TARGET, /20 on new\s+20 on old/);
    await shows(ACTUAL, /40 updated/);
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
    await shows(".command", "rollout advance --to 70.5%");
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await shows("button", "Copied");
    const command = await page.evaluate(() => navigator.clipboard.readText());
    expect((await typed(command)).code).toBe(0);
    await shows("header", "progressing at 70.5%");
  });

  test("a node and its error are found by search, pointer or arrow keys, in light and dark", async () => {
    const { record, server, canaries } = await serve();
    const [first] = canaries;
    await record.node(first).once({ validate: "echo no such module; exit 1" });
    const { page, shows } = await open(server.url);
    await page.getByRole("searchbox").fill("SUCH MODULE");
    await shows(".nodes", new RegExp(`^✕ ${first}\\s+zone-.\\s+new side\\s+failed.*no such module$`, "s"));
    await page.locator(".map").focus();
    await page.keyboard.press("ArrowRight");
    await shows(".pointed", /node-\d+.*silent/s);
    const { x, y } = await page.locator(".map").boundingBox();
    const cell = { x: 8, y: 30 + 58 * (NAMES.indexOf(first) % 2) };
    await page.mouse.move(x + cell.x, y + cell.y);
    await shows(".pointed", new RegExp(`${first}\\s.*failed`, "s"));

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

  test("it says what the rollout waits for, and until when: a driver, a gate, the window", async () => {
    const day = new Date(Date.now() + 3 * 86_400_000);
    const windows = [`${day.toUTCString().slice(0, 3)} 09:00-10:00`];
    const { record, server } = await serve({ names: FEW, strategy: { bake: "1s", windows, timeZone: "UTC" } });
    startFollowers(record, FEW, { reportEveryMs: 1000 });
    const { shows } = await open(server.url);
    await shows(".waiting", "No driver is running");
    await shows(".waiting", new RegExp(`time window.* Until ${day.toISOString().slice(0, 10)} 09:00:00 UTC`));

    const stop = new AbortController();
    const gates = [{ name: "slo", judge: () => ({ outcome: "wait", reason: "No data." }) }];
    const running = engine.run(record.target, { gates, signal: stop.signal });
    onTestFinished(() => (stop.abort(), running));
    await shows(".waiting", /^Waiting. Gate slo: No data. At .* UTC, in .*, it pauses or rolls back/);
  });

  test("with failed, slow, skipped and silent nodes its counts are those of status, and filters find each", async () => {
    const { record, server, canaries, args } = await serve({ first: ["node-7"], last: ["node-8"] });
    const [, failing, skipped, slow, silent] = canaries;
    const updates = startFollowers(
      record,
      NAMES.filter((name) => name !== slow && name !== silent),
    );
    const slowNode = record.node(slow, { reload: "sleep 600" });
    void slowNode.start().catch(() => undefined);
    await engine.skip(record.target, skipped);
    const { page, shows, textOf } = await open(server.url);
    await shows(ACTUAL, /37 updated/);
    updates.get(failing).fail("out of memory");
    await shows(ACTUAL, /36 updated.*1 pending.*1 skipped.*1 silent.*1 failed/s);

    const { actual, nodes } = (await rollout(["status", "--json", ...args])).json;
    const countsIn = async (selector) =>
      Object.fromEntries([...(await textOf(selector)).matchAll(/(\d+) (?:on )?(\w+)/g)].map(([, n, of]) => [of, +n]));
    const states = engine.NODE_STATES.filter((state) => actual[state] > 0);
    expect(await countsIn(ACTUAL)).toEqual(Object.fromEntries(states.map((state) => [state, actual[state]])));
    expect({ ...(await countsIn(TARGET)), total: 40 }).toEqual(nodes);
    for (const [state, node] of Object.entries({ failed: failing, skipped, pending: slow, silent })) {
      await page.getByLabel("Filter by state").selectOption(state);
      await shows(
        ".nodes",
        new RegExp(
          `^. ${node}\\s+zone-${NAMES.indexOf(node) % 2}\\s+new side\\s+${state}\\nfrom [^\\n]*(\\n[^\\n]*)?$`,
        ),
      );
    }
    await page.getByLabel("Filter by state").selectOption("updated");
    await shows(".pins", /First: node-7\s+Last: node-8/);
    await shows(".nodes", /node-7(\n.*){4}pinned first[^]*node-8(\n.*){4}pinned last/);
  });

  test("every match is listed, however many, by zone and side", async () => {
    const names = Array.from({ length: 900 }, (_, index) => `node-${index}`);
    const { server, canaries } = await serve({ names });
    const { page, shows } = await open(server.url);
    await page.getByLabel("Filter by zone").selectOption("zone-1");
    await page.getByLabel("Filter by side").selectOption("new");
    const expected = canaries.filter((name) => names.indexOf(name) % 2 === 1);
    await shows(".filters", `${expected.length} nodes`);
    const listed = async () => {
      await page.locator(".nodes").evaluate((table) => table.scrollTo(0, table.scrollHeight));
      return page.locator(".nodes b").allInnerTexts();
    };
    await expect.poll(listed, { timeout: 20_000 }).toEqual(expected);
  });

  test("nodes that failed at different times are all named, after a 502, a new server and a slow reload", async () => {
    const { record, server, canaries, args } = await serve();
    const updates = startFollowers(record);
    const proxy = await startProxy(server.url);
    const { page, shows, lacks, textOf } = await open(proxy.url);
    await shows(ACTUAL, /40 updated/);
    const failing = canaries.slice(0, 12);
    const fail = (nodes) => nodes.forEach((node) => updates.get(node).fail(`error of ${node}.`));
    fail(failing.slice(0, 5));
    await shows(".failures", "failed on 5 nodes");

    proxy.status = 502;
    await shows(ALERT, "Out of date. The dashboard's process is not answering.");
    expect(await offered(page)).toEqual([]);
    fail(failing.slice(5));
    await expect.poll(async () => (await engine.status(record.target)).actual.failed, { timeout: 20_000 }).toBe(12);
    proxy.status = undefined;
    await lacks(ALERT);
    await shows(".failures", "failed on 12 nodes");

    await record.rollback();
    await shows(ACTUAL, /40 updated/);
    await server.stop();
    Object.assign(proxy, { to: (await startDashboard(args)).url, delayMs: 700 });
    await page.reload();
    await shows(".failures", "failed on 12 nodes");
    for (const node of failing) expect(await textOf(".failures")).toContain(`${node}: error of ${node}.`);
    await lacks(ALERT);
  });

  test("with no kubelet-default the list comes first, in it a record with a failed node, and on a phone the record", async () => {
    const { record, canaries } = await serve({ names: FEW });
    for (const name of ["a-calm-one", "z-calm-one"])
      await engine.init({ ...record.target, ref: { ...record.target.ref, name } }, filesOf(V1));
    const updates = startFollowers(record, FEW);
    const { page, shows, lacks } = await open((await startDashboard(["--dir", record.flags.dir])).url);
    await shows("nav b", `a-calm-one\n${record.flags.name}\nz-calm-one`);
    await lacks("main");
    await expect.poll(() => updates.size).toBe(4);
    updates.get(canaries[0]).fail("no such module");
    await shows("nav a", new RegExp(`^kube-system/\\s+${record.flags.name}\\s+progressing at 50%\\s+failed on 1 node`));

    await page.setViewportSize({ width: 390, height: 700 });
    await page.getByRole("link", { name: /failed on/ }).click();
    await shows(".failures", "no such module");
    expect((await page.locator("header").boundingBox()).y).toBeLessThan(50);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  });

  test("it offers only commands that would work, and an advance never turns into a rollback", async () => {
    const { record, server, canaries } = await serve({ names: FEW });
    const updates = startFollowers(record, FEW);
    const { page, shows, lacks, textOf } = await open(server.url);
    await page.getByRole("slider").fill("60");
    await shows(".command", "rollout advance --to 60%");
    await record.advance(80);
    await shows(".preview", "The rollout has moved to 80% since you chose 60%.");
    await lacks(".command");

    await page.getByRole("slider").fill("90");
    await shows(".command", "rollout advance --to 90%");
    expect(await offered(page)).toEqual(["pause", "rollback"]);
    await engine.pause(record.target);
    await shows(".preview", "It would be refused. The rollout is paused");
    await lacks(".command");
    expect(await offered(page)).toEqual(["resume", "rollback"]);
    await page.getByRole("button", { name: "resume" }).click();
    expect((await typed(await textOf(".command code"))).code).toBe(0);
    await shows(".command", /^rollout advance --to 90%[^\n]*\nCopy$/);

    updates.get(canaries[0]).fail("no such module");
    await shows(".preview", /It would be refused.*no such module/);
    await page.getByRole("slider").fill("10");
    await shows(".command", "rollout rollback --to 10%");
    expect((await typed(await textOf(".command code"))).code).toBe(0);
    await shows("header", "paused at 10%");
  });

  test("it shows a freeze and a revert, with who and why", async () => {
    const { record, server } = await serve({ names: FEW, strategy: { maxInFlight: 1 } });
    const { page, shows } = await open(server.url);
    await page.getByRole("slider").fill("90");
    await shows(".preview", "It would be refused. The strategy sets maxInFlight, but no agent has reported");
    await record.advance(100);
    const { old: bad } = await record.promote();
    await engine.freeze({ ...record.target, actor: "ada" }, { message: "incident 4711" });
    await shows(".note", /Frozen by ada at .* UTC, so nothing starts or rises. incident 4711/);
    expect(await offered(page)).toEqual(["unfreeze"]);

    await engine.revert(record.target, { signal: AbortSignal.abort() }).catch(() => undefined);
    await shows(".note", `Reverting. Leaving ${bad.revision.slice(0, 12)}, which is marked bad.`);
    await shows(
      "[aria-label=History]",
      /revert to 100%.*marked bad[^]*freeze.*ada\s+incident 4711[^]*promote.*\[forced\]/,
    );
    expect(await offered(page)).toEqual(["pause", "revert", "unfreeze"]);
  });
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
  expect(await status("changes", { headers: { "sec-fetch-site": "cross-site" } })).toBe(403);
  expect(await status("dry-run", { headers: { "sec-fetch-site": "same-site" } })).toBe(403);
  expect(await status("board", { method: "POST" })).toBe(405);
  expect(await status("%2e%2e/package.json", {})).toBe(404);
});
