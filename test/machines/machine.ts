// An emulated computer on the nodes' network.
import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { insideNamespaces } from "../support/namespaces.js";
import { ROOT } from "../support/rollout.js";
import { tool } from "../support/tools.js";
import { buildDisk } from "./disk.js";
import { REGISTRY } from "./registry.js";
import { DEBIAN_ROOT } from "./supplies.js";

/** The control plane's address. */
const GATEWAY = "198.51.100.1";
const BRIDGE = "nodes";
const SHELL_PORT = 2323;
const SHELL_TIMEOUT_MS = 180_000;
const KERNEL_ARGUMENTS = [
  "root=/dev/vda rw net.ifnames=0 console=ttyS0 loglevel=4 systemd.show_status=error",
  // Each of these costs an emulated CPU time, and none has a bearing on hashroll.
  "mitigations=off ipv6.disable=1 audit=0 apparmor=0 init_on_alloc=0 nowatchdog tsc=reliable",
  // On a busy host a service can outlast the 90 s that systemd gives it to start.
  "systemd.default_timeout_start_sec=600",
].join(" ");

const ip = (line: string) => execFileSync(tool("ip"), line.split(" "));

export function createNetwork(): void {
  if (!insideNamespaces()) throw new Error("The machines run only inside test/support/namespaces.sh.");
  ip(`link add ${BRIDGE} address 52:54:00:00:01:00 type bridge`);
  ip(`address add ${GATEWAY}/24 dev ${BRIDGE}`);
  ip(`link set ${BRIDGE} up`);
}

function podNetwork(number: number): string {
  const ipam = { type: "host-local", subnet: `10.244.${number}.0/24`, routes: [{ dst: "0.0.0.0/0" }] };
  const bridge = { type: "bridge", bridge: "cni0", isGateway: true, ipam };
  return JSON.stringify({ cniVersion: "0.4.0", name: "pods", plugins: [bridge] });
}

export interface MachineOptions {
  /** From 1 to 9. Machine 1 is the node n1. */
  readonly number: number;
  readonly tree: string;
  readonly apiPort: string;
  /** More files for its disk, by path. */
  readonly files: Record<string, string>;
}

export class Machine {
  readonly name: string;
  private readonly number: number;
  private readonly address: string;
  private readonly disk: string;
  private qemu: ChildProcess | undefined;

  constructor({ number, tree, apiPort, files }: MachineOptions) {
    this.number = number;
    this.name = `n${number}`;
    this.address = `198.51.100.${10 + number}`;
    this.disk = buildDisk(tree, {
      "/etc/hostname": `${this.name}\n`,
      "/etc/hosts": `127.0.0.1 localhost\n${this.address} ${this.name}\n${GATEWAY} ${REGISTRY}\n`,
      "/etc/resolv.conf": "",
      "/etc/node.env": `ADDRESS=${this.address}\nGATEWAY=${GATEWAY}\nAPI_PORT=${apiPort}\n`,
      "/etc/cni/net.d/10-pods.conflist": podNetwork(number),
      ...files,
    });
    ip(`tuntap add tap${number} mode tap`);
    ip(`link set tap${number} master ${BRIDGE} up`);
    ip(`route add 10.244.${number}.0/24 via ${this.address}`);
  }

  powerOn(): void {
    const args = [
      // Software emulation works wherever there is root. Vector instructions newer than this CPU's only slow it down.
      ...["-accel", "tcg", "-cpu", "Westmere", "-smp", "1", "-nodefaults", "-display", "none"],
      // Of two sizes, for a template to tell apart.
      ...["-m", this.number === 1 ? "2048" : "2304"],
      ...["-kernel", join(DEBIAN_ROOT, "vmlinuz"), "-initrd", join(DEBIAN_ROOT, "initrd.img")],
      ...["-append", KERNEL_ARGUMENTS, "-serial", `file:${join(ROOT, `build/machines-${this.name}.log`)}`],
      ...["-drive", `file=${this.disk},format=raw,if=virtio,cache=unsafe`, "-device", "virtio-rng-pci"],
      ...["-netdev", `tap,id=net,script=no,downscript=no,ifname=tap${this.number}`],
      ...["-device", `virtio-net-pci,netdev=net,romfile=,mac=52:54:00:00:00:0${this.number}`],
    ];
    // It cannot outlive the run, which has a process namespace of its own.
    this.qemu = spawn("nice", ["-n", "5", tool("qemu-system-x86_64"), ...args], {
      stdio: ["ignore", "ignore", "inherit"],
    });
  }

  /** Whatever the machine had not yet written to its disk is lost. */
  async cutPower(): Promise<void> {
    const { qemu } = this;
    this.qemu = undefined;
    if (qemu?.kill("SIGKILL")) await once(qemu, "exit");
  }

  /** Runs a script as root and returns what it printed. Throws if any of its commands fails. */
  async shell(script: string): Promise<string> {
    const socket = connect(SHELL_PORT, this.address);
    socket.setTimeout(SHELL_TIMEOUT_MS, () => socket.destroy(new Error(`${this.name} did not finish: ${script}`)));
    socket.end(`(set -e\n${script}\n) </dev/null 2>&1; echo "exit $?"\n`);
    const answer = await text(socket);
    if (!answer.endsWith("exit 0\n")) throw new Error(`On ${this.name}, this failed:\n${script}\n${answer}`);
    return answer.slice(0, -"exit 0\n".length).trim();
  }
}
