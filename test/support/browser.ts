import { chromium } from "playwright-core";
import { startRollout } from "./rollout.js";
import { tool } from "./tools.js";

/** The system's Chromium, which can resolve no name and so reaches only loopback addresses. */
export function launchBrowser() {
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"];
  return chromium.launch({ executablePath: tool("chromium"), args });
}

/** A command that serves the page, once it has printed the address. */
export async function startServing(args: readonly string[]) {
  const child = startRollout([...args, "--port", "0"]);
  const url = await child.until(() => /http:\/\/\S+\//.exec(child.stdout())?.[0], "the page's address", 90_000);
  return { ...child, url };
}
