import { expect, test } from "vitest";
import { fieldsToAllow } from "../../engine/format.js";
import { lint } from "../../engine/index.js";
import { filesOf } from "../support/rollout.js";
import { HEADER } from "./drop-ins.js";

const CRI = 'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\n';
const HOSTS = "certs.d/docker.io/hosts.toml";
const MIRROR = '[host."https://m.example"]\n';
const NVIDIA = 'containerd.runtimes.nvidia.runtime_type = "io.containerd.runc.v2"\n';
const codes = (preset, files, old = {}, allow = []) =>
  lint(filesOf(files), { preset, old: filesOf(old), allow }).map(({ code }) => code);

test.for([
  ["sysctl", "a.conf", "; note\r\n\r\n vm.swappiness=1 \r\n-net/ipv4/conf/eth0.5/rp_filter = 2", []],
  ["sysctl", "a.conf", "\uFEFFvm.swappiness = 1", ["unparsable"]],
  ["sysctl", "a.conf", "vm.swappiness: 1", ["unparsable"]],
  ["sysctl", "a.conf", "VM.swappiness = 1", ["unparsable"]],
  ["sysctl", "a.conf", "vm.swappiness = 1 # low", ["unparsable"]],
  ["sysctl", "a.txt", "vm.swappiness = 1", ["not-read"]],
  ["sysctl", "a.conf", "kernel.modules_disabled = 1", ["strand-field"]],
  ["sysctl", "a.conf", "kernel/modprobe = /tmp/x", ["takeover-field"]],
  ["sysctl", "a.conf", "kernel.core_pattern = /var/crash/%e", []],
  ["sysctl", "a.conf", "vm.overcommit_memory = 2", ["kubelet-owned"]],
  ["sysctl", "a.conf", "vm.max_map_count = 262,144", ["value"]],
  ["sysctl", "a.conf", "net.core.rmem_max = 16M", ["value"]],
  ["sysctl", "a.conf", 'net.ipv4.ip_forward = "1"', ["value"]],
  ["sysctl", "a.conf", "net.ipv4.tcp_sack = true", ["value"]],
  ["sysctl", "a.conf", "vm.swappiness =", ["value"]],
  ["sysctl", "a.conf", "net.ipv4.ip_local_reserved_ports = 80 443", ["value"]],
  ["sysctl", "a.conf", "kernel.core_pattern =\nkernel.printk_devkmsg = on\nnet.core.default_qdisc = fq", []],
  ["sysctl", "a.conf", "kernel.pid_max = 100\nuser.max_net_namespaces = 0", ["value", "value"]],
  ["sysctl", "a.conf", "user.max_user_namespaces = 0", []],
  ["sysctl", "a.conf", "-net.ipv4.conf.lxc*.rp_filter = 0\n-net.ipv4.conf.all.rp_filter", []],
  ["sysctl", "a.conf", "net.ipv4.conf.*.forwarding = 0x0", ["strand-field"]],
  ["sysctl", "a.conf", "kernel.{mod,x}* = /tmp/x", ["takeover-field"]],
  ["sysctl", "a.conf", "net.*a*a*a*a*a = 1", ["unparsable"]],
  ["sysctl", "a.conf", "net.ipv4.ip_local_port_range = 1024 65535", ["surprising"]],
  ["sysctl", "a.conf", "net.ipv4.ip_local_port_range = 1024 65535\nnet.ipv4.ip_local_reserved_ports = 30000-32767", []],
  ["sysctl", "a.conf", "net.ipv4.ip_local_port_range = 32768 65535", []],
  ["sysctl", "a.conf", "net.ipv6.conf.all.forwarding = 1", ["surprising"]],
  ["sysctl", "a.conf", "net.ipv6.conf.all.forwarding = 1\nnet.ipv6.conf.eth0.accept_ra = 2", []],
  ["kubelet", "a.conf", `${HEADER}podPidsLimit: 1`, ["value"]],
  ["containerd", "config.toml", `${CRI}max_concurrent_downloads = 5`.replaceAll("\n", "\r\n"), []],
  ["containerd", "config.toml", `\uFEFF${CRI}`, ["unparsable"]],
  ["containerd", "config.toml", `${CRI.replace("version = 2", "")}enable_selinux = true`, ["not-read"]],
  ["containerd", "config.toml", `${CRI}containerd.runtimes.runc.options.SystemdCgroup = true`, ["strand-field"]],
  ["containerd", "config.toml", `${CRI}containerd.runtimes.x.runtime_type = "/tmp/shim"`, ["takeover-field"]],
  ["containerd", "config.toml", `${CRI}containerd.runtimes.x.runtime_type = "io.containerd.runc.v2"`, []],
  ["containerd", "config.toml", "[GRPC]\nTCP_Address = ':1'", ["takeover-field"]],
  ["containerd", "spec.json", "{}", ["takeover-field"]],
  ["containerd", HOSTS, '[host."https://m.example"]\ncapabilities = ["pull"]\nskip_verify = true', []],
  ["containerd", HOSTS, '[host."https://m.example"]\nskipverify = true', ["not-read"]],
  ["containerd", HOSTS, '[host."https://m.example"]\ncapabilities = ["fetch"]', ["not-read"]],
  ["containerd", "certs.d/docker.io/host.toml", "", ["not-read"]],
  ["containerd", "certs.d/hosts.toml", "", ["not-read"]],
  ["containerd", "certs.d/docker.io/hosts.yaml", "", ["not-read"]],
  ["containerd", "certs.d/docker.io/ca.crt", "", []],
  ["containerd", "docker.io/hosts.toml", MIRROR, ["not-read"]],
  ["containerd", "cert.d/docker.io/hosts.toml", MIRROR, ["surprising"]],
  ["containerd", HOSTS, `${MIRROR}skip_verify = "true"`, ["not-read"]],
  ["containerd", HOSTS, `${MIRROR}dial_timeout = "5"`, ["not-read"]],
  ["containerd", HOSTS, `server = "https://r.example:port"\n${MIRROR}`, ["not-read"]],
  ["containerd", HOSTS, 'host = { "https://m.example" = {} }', ["not-read"]],
  ["containerd", HOSTS, 'ca = ["ca.crt"]', ["surprising"]],
  ["containerd", HOSTS, 'ca = ["ca.crt"]\r\n[host]\r\n', []],
  ["containerd", HOSTS, '[host."m.example:5000/v2/proxy"]', ["surprising"]],
  ["containerd", HOSTS, '[host."m.example:5000/v2/proxy"]\noverride_path = true', []],
  ["containerd", HOSTS, `${MIRROR}override_path = true`, ["surprising"]],
  ["containerd", "config.toml", `${CRI.replace("2", "3")}max_concurrent_downloads = 5`, ["not-read"]],
  ["containerd", "config.toml", `${CRI.replace("2", "3")}stream_server_port = "0"`, []],
  ["containerd", "a.toml", '[plugins."io.containerd.server.v1.grpc-tcp"]\naddress = ":1"', ["takeover-field"]],
  ["containerd", "a.toml", '[plugins."io.containerd.server.v1.grpc"]\naddress = "/a"', ["strand-field"]],
  ["containerd", "a.toml", `${CRI}registry.config_path = "/a"\nregistry.mirrors.a.endpoint = ["b"]`, ["conflict"]],
  ["containerd", "a.toml", `${CRI}containerd.runtimes.runc.options.SystemdCgroups = true`, ["conflict"]],
  ["containerd", "a.toml", `${CRI}containerd.runtimes.runc.options.BinaryName = ""\n[grpc]\nuid = 0`, []],
])("%s: %s with %j", ([preset, name, text, expected]) => {
  expect(codes(preset, { [name]: text })).toEqual(expected);
});

test("risk is what differs from the old side, a removal too, and a field can be vouched for", () => {
  const forwarding = { "a.conf": "net.ipv4.ip_forward = 1\nkernel.modprobe = /sbin/modprobe" };
  expect(codes("sysctl", { "b.conf": forwarding["a.conf"] }, forwarding)).toEqual([]);
  expect(codes("sysctl", {}, forwarding)).toEqual(["strand-field"]);
  expect(codes("sysctl", {}, forwarding, ["net.ipv4"])).toEqual([]);
});

test("the default runtime must be defined, and keep its cgroup driver", () => {
  const driver = (runtime) => `containerd.runtimes.${runtime}.options.SystemdCgroup = true\n`;
  const side = (text, name) => ({ "config.toml": `${CRI}${NVIDIA}${text}containerd.default_runtime_name = "${name}"` });
  const moving = (text, name) => codes("containerd", side(text, name), side(text, "runc"));
  expect(moving(driver("runc"), "nvidia")).toEqual(["strand-field"]);
  expect(moving(driver("runc") + driver("nvidia"), "nvidia")).toEqual([]);

  const severityOf = (files) => lint(filesOf(files), { preset: "containerd", allow: ["plugins"] })[0]?.severity;
  const dropIn = (name) => ({ "conf.d/a.toml": side("", name)["config.toml"] });
  expect([side("", "kata"), dropIn("nvida"), dropIn("kata")].map(severityOf)).toEqual(["error", "error", "warning"]);
});

test("the flag that is offered allows the risky fields alone", () => {
  const offered = (preset, files) => fieldsToAllow(lint(filesOf(files), { preset }));
  const keys = ["cni.bin_dir", "containerd.runtimes.runc.options.SystemdCgroup", "sandbox_image"];
  const config = `${CRI}${keys.map((key) => `${key} = "x"\n`).join("")}max_concurrent_downloads = 5`;
  expect(offered("containerd", { "config.toml": config })).toEqual(
    keys.map((key) => `plugins.io.containerd.grpc.v1.cri.${key}`),
  );
  const off = ["net.bridge.bridge-nf-call-iptables", "net.ipv4.ip_forward"];
  expect(offered("sysctl", { "a.conf": off.map((key) => `${key} = 0\n`).join("") })).toEqual(off);
});

test("with no root and no preset, another program's files are left alone", () => {
  expect(codes(undefined, { "config.toml": "root = '/srv'", "app.conf": "kernel.modprobe = x" })).toEqual([]);
});
