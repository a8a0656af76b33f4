// `rollout self-test` in a network of its own, with a Service and a name server that stand for a cluster's.
import { join } from "node:path";
import { expect, test } from "vitest";
import { NAMESPACES_SCRIPT, whyNoNamespaces } from "../support/namespaces.js";
import { runProcess } from "../support/processes.js";
import { directoryOf, ROLLOUT } from "../support/rollout.js";

const SERVERS = `
  require("node:net").createServer((socket) => socket.end()).listen(443, "127.0.0.1");
  require("node:dgram").createSocket("udp4").bind(53, "127.0.0.9");`;

async function selfTest(hosts: string) {
  const directory = directoryOf({
    "resolv.conf":
      "nameserver 127.0.0.9\nsearch a.svc.cluster.local svc.cluster.local cluster.local\noptions ndots:5\n",
    hosts,
    "servers.cjs": SERVERS,
  });
  const script = `
    for file in resolv.conf hosts; do mount --bind "$1/$file" "/etc/$file"; done
    "$0" "$3" &
    KUBERNETES_SERVICE_HOST=127.0.0.1 "$0" "$2" self-test`;
  const args = ["sh", "-c", script, process.execPath, directory, ROLLOUT, join(directory, "servers.cjs")];
  const { code, stdout } = await runProcess(NAMESPACES_SCRIPT, args);
  return [code, JSON.parse(stdout)];
}

const inNamespaces = test.skipIf(whyNoNamespaces() !== undefined);

inNamespaces("it passes where the Service answers and the name resolves", async () => {
  expect(await selfTest("127.0.0.1 kubernetes.default\n")).toEqual([0, { network: "", dns: "" }]);
});

inNamespaces("it gives its answer although the name server never does", async () => {
  expect(await selfTest("")).toEqual([1, { network: "", dns: "could not resolve kubernetes.default: EAI_AGAIN" }]);
});
