// The sysctl preset on this kernel's network settings, and on plain files that hide some of its others.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { describeWithKubelet } from "../support/describe-with-kubelet.js";
import { startProcess, tempDir } from "../support/processes.js";
import { sysctlNode, sysctls } from "./nodes.js";

const pathOf = (key) => `/proc/sys/${key.replaceAll(".", "/")}`;
const kernel = (key) => readFileSync(pathOf(key), "utf8").trim();
const READY = { state: "ready", side: "new", reason: undefined };

/** Until the test ends, a plain file stands in for a setting that belongs to the whole machine. */
function pretend(key, value, path = pathOf(key)) {
  const file = join(tempDir(), "value");
  writeFileSync(file, `${value}\n`);
  execFileSync("mount", ["--bind", file, path]);
  onTestFinished(() => void execFileSync("umount", [path]));
}

function addInterface(name) {
  execFileSync("ip", ["link", "add", name, "type", "veth", "peer", "name", `p-${name}`]);
  onTestFinished(() => void execFileSync("ip", ["link", "delete", name]));
}

describeWithKubelet(import.meta.url, "kernel settings", () => {
  // These settings belong to the suite's own network namespace. All others stay read-only.
  beforeAll(() => {
    execFileSync("mount", ["--bind", "/proc/sys/net", "/proc/sys/net"]);
    execFileSync("mount", ["-o", "remount,bind,rw", "/proc/sys/net"]);
  });

  test("a rollback puts back the running value, as well as the file", async () => {
    const node = await sysctlNode();
    writeFileSync("/proc/sys/net/core/somaxconn", "777");
    const text =
      "# Ours\r\nnet.core.somaxconn = 0x400\r\nnet/ipv4/ip_local_port_range=20000   50000\r\n-net.no.such = 1\r\n";
    const range = kernel("net.ipv4.ip_local_port_range");
    expect(await node.offer(sysctls(text))).toMatchObject({ state: "ready", side: "new" });
    expect([kernel("net.core.somaxconn"), kernel("net.ipv4.ip_local_port_range")]).toEqual(["1024", "20000\t50000"]);
    await node.rollback();
    expect([kernel("net.core.somaxconn"), kernel("net.ipv4.ip_local_port_range")]).toEqual(["777", range]);
    expect(readdirSync(node.target)).toEqual([]);
  });

  test("a value that the kernel refuses fails the candidate, and takes back those that it took", async () => {
    const node = await sysctlNode(sysctls("net.ipv4.tcp_syn_retries = 5"));
    const before = kernel("net.ipv4.tcp_fin_timeout");
    const result = await node.offer(sysctls("net.ipv4.tcp_fin_timeout = 7\nnet.ipv4.tcp_syn_retries = 9999"));
    expect(result).toMatchObject({
      state: "failed",
      message: expect.stringMatching(/^sysctl: The kernel refuses .*9999/),
    });
    expect([kernel("net.ipv4.tcp_fin_timeout"), kernel("net.ipv4.tcp_syn_retries")]).toEqual([before, "5"]);
  });

  test.for([
    ["net.core.somaxcon = 1", /has no setting net.core.somaxcon/],
    ["net.ipv4.tcp_keepalive_time = 100", /next boot, this node's 99-own.conf would set/],
    ["net.ipv4.conf.*.rp_filtr = 2", /has no setting/],
    ["net.sctp.no_such = 1", /comes with the module sctp/],
    ["kernel.modpro?e = /tmp/x", /can hand over the node/],
    ["net/../kernel/hostname = x", /not a kernel setting's name/],
    ["kernel.core_pattern = |/bin/true", /can hand over the node/],
  ])("%s is refused with nothing set", async ([text, message]) => {
    const node = await sysctlNode();
    writeFileSync(join(node.target, "99-own.conf"), "net.ipv4.tcp_keepalive_time = 7200");
    expect(await node.offer(sysctls(text))).toMatchObject({
      reason: "validate-failed",
      message: expect.stringMatching(message),
    });
    expect(readdirSync(node.target)).toEqual(["99-own.conf"]);
  });

  test("a pattern sets what no other line names, and its rollback covers interfaces that came later", async () => {
    writeFileSync(pathOf("net.ipv4.conf.default.rp_filter"), "2");
    const names = ["lxc1", "lxc.2", "lxc3", "lxc4", "eth5"];
    names.forEach(addInterface);
    const filterOf = (name) => `/proc/sys/net/ipv4/conf/${name}/rp_filter`;
    const filters = () => names.map((name) => readFileSync(filterOf(name), "utf8").trim()).join(" ");
    writeFileSync(filterOf("lxc1"), "1");
    const node = await sysctlNode();
    writeFileSync(join(node.target, "10-own.conf"), "net.ipv4.conf.lxc4.rp_filter = 2");

    const text = "-net.ipv4.conf.lxc*.rp_filter = 0\n-net.ipv4.conf.lxc3.rp_filter\nnet.ipv4.conf.cali*.rp_filter = 0";
    expect(await node.offer(sysctls(text))).toMatchObject(READY);
    expect(filters()).toBe("0 0 2 2 2");

    // As systemd does for a new interface.
    addInterface("lxc6");
    names.push("lxc6");
    writeFileSync(filterOf("lxc6"), "0");
    expect(await node.rollback()).toMatchObject({ state: "ready" });
    expect(filters()).toBe("1 2 2 2 2 2");
  });

  test.for([
    "net.ipv4.ip_local_reserved_ports = 9809,2703,9808",
    "net.ipv4.tcp_rmem = 8192 0x20000",
    "net.ipv4.neigh.lo.base_reachable_time_ms = 30001",
    "net.ipv4.ip_local_reserved_ports =",
  ])("%s reads back, though the kernel prints it in another way", async (line) => {
    const [key] = line.split(" ");
    const [node, before] = [await sysctlNode(), kernel(key)];
    expect(await node.offer(sysctls(line))).toMatchObject(READY);
    await node.rollback();
    expect(kernel(key)).toBe(before);
  });

  test("a rollback puts back what a write also changed", async () => {
    writeFileSync(pathOf("net.ipv4.ip_forward"), "0");
    writeFileSync(pathOf("net.ipv4.conf.node0.forwarding"), "1");
    writeFileSync(pathOf("net.ipv4.conf.all.accept_redirects"), "0");
    const keys = ["ip_forward", "conf.node0.forwarding", "conf.node1.forwarding", "conf.all.accept_redirects"];
    const values = () => keys.map((key) => kernel(`net.ipv4.${key}`)).join(" ");
    const node = await sysctlNode();
    expect(await node.offer(sysctls("net.ipv4.ip_forward = 1"))).toMatchObject(READY);
    expect(values()).toBe("1 1 1 0");
    await node.rollback();
    expect(values()).toBe("0 1 0 0");
  });

  test("earlier values that a release stored are put back", async () => {
    const node = await sysctlNode();
    await node.offer(sysctls("net.core.somaxconn = 900"));
    writeFileSync(join(node.state, "roots/sysctl/spare/sysctl-values.json"), '[["net.core.somaxconn","321"]]');
    await node.rollback();
    expect(kernel("net.core.somaxconn")).toBe("321");
  });

  test.for([
    ["net.ipv4.route.flush = 1", /flush was not checked: the kernel lets it be written, and not read/],
    ["-net.ipv4.tcp_syn_retries = 9999", /sets net.ipv4.tcp_syn_retries to "9999", and the kernel has/],
  ])("%s gets through, and the report says what became of it", async ([line, message]) => {
    const result = await (await sysctlNode()).offer(sysctls(line));
    expect(result).toMatchObject({ ...READY, reason: "not-checked", message: expect.stringMatching(message) });
  });

  test("a value that is gone after a boot is noticed, with the module that may have come late", async () => {
    const key = "net.netfilter.nf_conntrack_max";
    execFileSync("mount", ["-t", "tmpfs", "tmpfs", pathOf("net.netfilter")]);
    onTestFinished(() => void execFileSync("umount", [pathOf("net.netfilter")]));
    writeFileSync(pathOf(key), "65536");
    const node = await sysctlNode();
    expect(await node.offer(sysctls(`${key} = 262144`))).toMatchObject(READY);
    writeFileSync(pathOf(key), "65536");
    const message = expect.stringMatching(/kernel has "65536". If the module nf_conntrack loaded after sysctl.d/);
    expect(await node.pass()).toMatchObject({ state: "ready", message });

    const lower = sysctls(`${key} = 5000`);
    expect(await node.offer(lower)).toMatchObject({ state: "ready", message: expect.stringMatching(/not checked/) });
    writeFileSync(pathOf("net.netfilter.nf_conntrack_count"), "4500");
    expect(await node.offer(sysctls(`${key} = 4000`))).toMatchObject({
      reason: "validate-failed",
      message: expect.stringMatching(/would be 4000, and this machine has 4500 tracked connections/),
    });
  });

  test.for([
    ["fs.file-max", 1000, /has 2000 open files/],
    ["fs.nr_open", 64, /has \d+ files open in one process/],
    ["vm.max_map_count", 60, /has \d+ memory maps/],
    ["fs.inotify.max_user_watches", 5, /has \d+ inotify watches/],
    ["fs.inotify.max_user_instances", 2, /has \d+ inotify instances/],
    ["user.max_uts_namespaces", 1, /has 1 uts namespaces/],
    ["kernel.threads-max", 100, /has \d+ threads/],
    ["kernel.keys.root_maxkeys", 20, /has 31 keys of root/],
    ["kernel.keys.root_maxbytes", 900, /has 1400 bytes in the keys of root/],
  ])("%s = %d is below present use, and refused", async ([key, limit, message]) => {
    pretend(key, 500_000);
    pretend("fs.file-nr", "2000\t0\t500000");
    pretend("keys", " 1000:     2 2/2 2/200 30/20000\n    0:    40 39/39 31/500000 1400/500000", "/proc/key-users");
    const busy = `for (let i = 0; i < 70; i++) fs.openSync("/dev/null");
      fs.watch("/run"); crypto.randomBytes(1, () => console.log("busy")); setInterval(() => {}, 1000);`;
    const options = { env: { UV_THREADPOOL_SIZE: "100" } };
    const pod = startProcess("unshare", ["--uts", process.execPath, "-e", busy], options);
    onTestFinished(async () => void (await pod.stop("SIGKILL")));
    await pod.until(() => pod.stdout().includes("busy"), "the process");
    for (let count = 0; count < 5; count++) {
      const watcher = watch(tempDir());
      onTestFinished(() => watcher.close());
    }

    const node = await sysctlNode();
    const result = await node.offer(sysctls(`${key} = ${limit}`));
    expect(result).toMatchObject({ reason: "validate-failed", message: expect.stringMatching(message) });
    expect([kernel(key), readdirSync(node.target)]).toEqual(["500000", []]);
    // A kubelet has a say in the limits on keys, and none runs here.
    const reason = key.startsWith("kernel.keys.") ? "not-checked" : undefined;
    expect(await node.offer(sysctls(`${key} = 400000`))).toMatchObject({ ...READY, reason });
  });

  test("a limit may rise on a full machine, and may not then be dropped while the room is in use", async () => {
    pretend("fs.file-max", 1000);
    pretend("fs.file-nr", "2000\t0\t1000");
    const node = await sysctlNode();
    expect(await node.offer(sysctls("fs.file-max = 1500"))).toMatchObject(READY);
    await node.record.promote();
    await node.pass();
    expect(await node.offer(sysctls(""))).toMatchObject({ message: expect.stringMatching(/file-max would be 1000/) });
  });
});
