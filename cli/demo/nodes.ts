import { setMaxListeners } from "node:events";
import { readFile } from "node:fs/promises";
import { connect, runAgent, watchStatus } from "../../engine/index.js";
import { DROP_IN } from "./example.js";
import { STORE_DIR } from "./sandbox.js";

const targetOf = (node: string) => `nodes/${node}/kubelet.conf.d`;

/** The example fleet: for each node the real agent, with directories of its own, all in this process. */
export class ExampleNodes {
  private agents: Promise<unknown>[] = [];

  constructor(
    readonly names: readonly string[],
    private readonly reportEvery: string,
  ) {}

  /** They run until `stop` aborts. One that cannot run aborts it, with its error as the reason. */
  start(stop: AbortController): void {
    setMaxListeners(0, stop.signal);
    this.agents = this.names.map((node) =>
      runAgent({
        node,
        dir: STORE_DIR,
        target: targetOf(node),
        state: `nodes/${node}/state`,
        reload: ". ./restart-kubelet.sh",
        reportEvery: this.reportEvery,
        signal: stop.signal,
      }).catch((error: unknown) => stop.abort(error)),
    );
  }

  async stopped(): Promise<void> {
    await Promise.all(this.agents);
  }

  /** Waits until every agent says that it runs its side. */
  async settled(signal: AbortSignal): Promise<void> {
    const target = await connect({ dir: STORE_DIR });
    const done = new AbortController();
    await watchStatus(target, AbortSignal.any([signal, done.signal]), ({ actual }) => {
      if (actual?.updated === this.names.length) done.abort();
    });
    signal.throwIfAborted();
  }

  /** What is on each node's disk now. */
  configs(): Promise<string[]> {
    return Promise.all(this.names.map((node) => readFile(`${targetOf(node)}/${DROP_IN}`, "utf8")));
  }

  /** The nodes on which a restart has ever failed. */
  async crashed(): Promise<Set<string>> {
    return new Set((await readFile("crashed.log", "utf8")).match(/\S+/g));
  }
}
