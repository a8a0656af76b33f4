// What a person can read off the page, and find on it.
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import * as engine from "../../engine/index.js";
import { historyRef, keepFailures } from "../../engine/store/history.js";
import { V1 } from "../agent/records.js";
import { describeWith } from "../support/describe-with.js";
import { startProcess } from "../support/processes.js";
import { filesOf, ROLLOUT, rollout } from "../support/rollout.js";
import { NAMES, serve, startFollowers, useBrowser } from "./pages.js";

const FEW = NAMES.slice(0, 4);

describeWith(["chromium"], "reading the dashboard in Chromium", () => {
  const open = useBrowser();

  test("a stage shows its real share, and the slider says what its command would skip", async () => {
    const stages = [25, { to: 75, approve: true }, 100];
    const { server } = await serve({ strategy: { stages } });
    const { page, shows, textOf } = await open(server.url);
    await shows(".stages .current", /^25% \(at 50%\)\s+\d+ nodes/);
    await page.getByRole("slider").fill("90");
    await shows(".command", "rollout advance --to 90%");
    await shows(".preview .note", /^It would skip .*an approval/);
    await page.getByRole("slider").fill("60");
    await shows(".command", "rollout advance --to 60%");
    expect(await textOf(".preview .note")).toBe("It would skip the rest of the bake and the gates of this stage.");
    await page.getByRole("slider").fill("10");
    await shows(".command", "rollout rollback --to 10%");
    expect(await textOf(".preview")).not.toContain("skip");
  });

  test("with cloud node names an error is readable at any width, and on a phone the list is one tap away", async () => {
    const names = NAMES.map((_, index) => `gke-production-europe-west4-general-purpose-n2-6f1c2ab9-x${index}.internal`);
    const { record, server, canaries } = await serve({ names });
    await record.node(canaries[0]).once({ validate: "echo no such module is loaded on this machine; exit 1" });
    const { page, shows } = await open(server.url);
    await shows(".nodes", "no such module");
    for (const width of [1920, 1280, 1024, 870, 390]) {
      await page.setViewportSize({ width, height: 700 });
      const error = await page.locator(".nodes td", { hasText: "no such module" }).boundingBox();
      expect(error.width, `at ${width}`).toBeGreaterThan(280);
      expect(error.x + error.width, `at ${width}`).toBeLessThan(width);
    }

    const link = page.getByRole("button", { name: /^Records/ });
    expect((await link.boundingBox()).y).toBeLessThan(700);
    await link.click();
    await expect.poll(async () => (await page.locator("nav a").boundingBox()).y).toBeLessThan(700);
    await page.locator("nav a").click();
    await expect.poll(() => page.evaluate(() => window.scrollY)).toBe(0);
  });

  test("after a rollback the nodes that failed are found, and those that are still down come first", async () => {
    const { record, server, canaries } = await serve();
    const [well, down] = canaries;
    startFollowers(
      record,
      NAMES.filter((name) => name !== down && name !== well && name !== canaries[2]),
    );
    await record.node(well).once({ validate: "echo no such module; exit 1" });
    await record.node(down).once({ validate: "echo out of memory; exit 1" });
    const { page, shows } = await open(server.url);
    await shows(".failures", "failed on 2 nodes");
    await record.rollback();
    startFollowers(record, [well]);
    await shows(".nodes tr", new RegExp(`^. ${down}(\\n.*){5}out of memory\\n↩ ${well}(\\n.*){5}no such module\\n`));

    const both = new RegExp(`^. ${down}(\\n.*){5}\\n↩ ${well}(\\n.*){5}$`);
    await page.getByLabel("Filter by state").selectOption("failed");
    await shows(".nodes tr", both);
    await page.getByLabel("Filter by state").selectOption("");
    await page.getByRole("searchbox").fill("failed");
    await shows(".nodes tr", both);
    await page.getByRole("searchbox").fill("out of memory");
    await shows(".nodes b", new RegExp(`^${down}$`));
  });

  test("a diff is whole if it fits, and otherwise only its longest files are cut", async () => {
    const { record, server } = await serve({ names: FEW });
    const linesOf = (count) => Array.from({ length: count }, (_, index) => `line ${index}\n`).join("");
    const small = Object.fromEntries([..."abcdefgh"].map((name) => [`${name}.conf`, linesOf(5)]));
    const { shows, textOf } = await open(server.url);
    await record.rollback();
    await record.offer({ ...V1, ...small, "big.conf": linesOf(300) }, 50, { replace: true });
    await shows("pre", "+line 299");
    expect(await textOf("pre")).not.toContain("more lines");
    await record.rollback();
    await record.offer({ ...V1, ...small, "big.conf": linesOf(3000) }, 50, { replace: true });
    await shows("pre", /\+line 1950\n1049 more lines/);
    expect((await textOf("pre")).match(/more lines/g)).toHaveLength(1);
  });

  test("the list marks a record with no driver, and one whose file does not parse", async () => {
    const { record, server } = await serve({ names: FEW });
    const { dir } = record.flags;
    await engine.init({ ...record.target, ref: { ...record.target.ref, name: "broken" } }, filesOf(V1));
    appendFileSync(join(dir, "broken.yaml"), "<<<<<<< HEAD\n");
    writeFileSync(join(dir, "route.yaml"), "kind: VirtualService\nfault:\n  percent: 5\n");
    writeFileSync(join(dir, "notes.yaml"), "a: [\n");
    const { page, shows, lacks } = await open(server.url);
    await shows("nav a", /^kube-system\/\s+broken\s+unreadable\s+kube-system.*at 50%\s+no driver$/s);
    expect((await rollout(["list", "--dir", dir, "--json"])).json).toMatchObject([
      { name: "broken", problem: expect.stringContaining("broken.yaml") },
      { name: record.flags.name, problem: null },
    ]);

    startFollowers(record, FEW);
    const stop = new AbortController();
    const running = engine.run(record.target, { signal: stop.signal });
    onTestFinished(() => (stop.abort(), running));
    await lacks("nav .badge");
    await page.getByRole("link", { name: /broken/ }).click();
    await shows("[role=alert]", "broken.yaml");
  });

  test("a node that was repaired and retried is no longer shown as failed", async () => {
    const { record, server, canaries, args } = await serve();
    const node = record.node(canaries[0]);
    await node.once({ validate: "echo no such module; exit 1" });
    const { shows, lacks } = await open(server.url);
    await shows(".failures", "failed on 1 node");
    await keepFailures(record.target, (await engine.status(record.target)).failures);
    await engine.retryNodes(record.target, [node.name]);
    await node.once();
    await lacks(".failures");
    expect((await rollout(["status", ...args, "--json"])).json.failures).toEqual([]);
    expect((await engine.history(record.target)).failures).toMatchObject([{ node: node.name }]);
  });

  test("a failure has the time at which it happened, however often the node has reported since", async () => {
    const { record, canaries } = await serve();
    const node = record.node(canaries[0]);
    await node.once({ validate: "exit 1" });
    const failedByMs = Date.now();
    await record.rollback();
    const { store, ref } = record.target;
    await store.remove(await store.get(historyRef(ref)));
    await setTimeout(1500);
    await node.once();
    const { failures } = await engine.history(record.target);
    expect(Date.parse(failures[0].at)).toBeLessThanOrEqual(failedByMs);
    expect(Date.parse(failures[0].at)).toBeGreaterThan(failedByMs - 30_000);
    await engine.retry(record.target);
    expect((await engine.history(record.target)).failures).toEqual(failures);
  });

  test("a driver that is interrupted is shown as stopped at once", async () => {
    const { record, server, args } = await serve({ names: FEW });
    startFollowers(record, FEW);
    const { shows } = await open(server.url);
    const driver = startProcess(process.execPath, [ROLLOUT, "run", ...args]);
    onTestFinished(async () => void (await driver.stop("SIGKILL")));
    await shows("header", "driver: running");
    await driver.stop("SIGINT");
    expect((await engine.status(record.target)).driver).toMatchObject({ alive: false });
    await shows("header", "driver: stopped");
  });
});
