// The containerd preset as a root of an agent, on real containerds of three releases.
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:http2";
import { createConnection, type AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { fieldsToAllow } from "../../engine/format.js";
import { lint } from "../../engine/index.js";
import { CONTAINERD_VERSIONS, containerdFolder } from "../support/containerds.js";
import { describeWithKubelet } from "../support/describe-with-kubelet.js";
import { tempDir, until } from "../support/processes.js";
import { filesOf } from "../support/rollout.js";
import { LAYOUT, nodeWith } from "./nodes.js";

const FOLDERS = Object.fromEntries(CONTAINERD_VERSIONS.map((version) => [version, containerdFolder(version)]));
const CRI = '[plugins."io.containerd.grpc.v1.cri"]';
const SYSTEMD = `containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true`;
const READY = { state: "ready", side: "new", message: undefined };
const refusal = (words) => ({ reason: "validate-failed", message: expect.stringMatching(words) });

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

async function containerdNode(version, { own = "", top = "", allowFields = [] } = {}) {
  const [home, target] = [tempDir("containerd"), tempDir()];
  const config = (cri = own) => `version = 2
root = "${home}/root"
state = "${home}/state"
imports = ["${target}/conf.d/*.toml"]
${top}
[grpc]
address = "${home}/containerd.sock"
[plugins."io.containerd.internal.v1.opt"]
path = "${home}/opt"
${CRI}
containerd.snapshotter = "native"
${cri}
`;
  writeFileSync(join(target, "config.toml"), config());
  const stop = `if [ -e ${home}/pid ]; then kill -9 $(cat ${home}/pid); rm ${home}/pid; fi`;
  const begin = `setsid ${FOLDERS[version]}/containerd --config ${target}/config.toml >${home}/log 2>&1 & echo $! >${home}/pid`;
  const reload = `${stop}; echo >>${home}/restarts; ${begin}`;
  const run = (command) => void execFileSync("sh", ["-c", command]);
  run(reload);
  onTestFinished(() => run(stop));
  const socket = `${home}/containerd.sock`;
  await until(() => existsSync(socket), "containerd to listen");
  const node = await nodeWith({ containerd: { preset: "containerd", target, reload } }, {}, { allowFields });
  const offer = (files) =>
    node.offer({
      [LAYOUT]: "roots: [containerd]",
      ...Object.fromEntries(Object.entries(files).map(([path, text]) => [`containerd/${path}`, text])),
    });
  const restarts = () => readFileSync(`${home}/restarts`).length - 1;
  const onDisk = () => readFileSync(join(target, "config.toml"), "utf8");
  return { ...node, offer, target, socket, config, restarts, onDisk, stop: () => run(stop) };
}

/** It has no images, and notes what it is asked for. */
async function startMirror() {
  const paths: string[] = [];
  const server = createServer((request, response) => (paths.push(request.url), response.writeHead(404).end()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { paths, address: `127.0.0.1:${(server.address() as AddressInfo).port}` };
}

/** Asks as a kubelet does, and waits for any answer. */
async function pullThroughCri(socket, image) {
  const field = (bytes) => Buffer.concat([Buffer.from([0x0a, bytes.length]), bytes]);
  const message = field(field(Buffer.from(image)));
  const session = connect("http://localhost", { createConnection: () => createConnection(socket) });
  const path = "/runtime.v1.ImageService/PullImage";
  const call = session.request({ ":method": "POST", ":path": path, "content-type": "application/grpc" });
  call.resume().end(Buffer.concat([Buffer.from([0, 0, 0, 0, message.length]), message]));
  await once(call, "close");
  session.destroy();
}

describeWithKubelet(import.meta.url, "containerd as a root", () => {
  describe.for(CONTAINERD_VERSIONS)("containerd %s", (version) => {
    const isRelease1 = version !== "2";

    test("it restarts for its config and not for a registry, and only if it reads what was written", async () => {
      const node = await containerdNode(version);
      const [registry, mirror] = [await startMirror(), await startMirror()];
      const hosts = { [`certs.d/${registry.address}/hosts.toml`]: `[host."http://${mirror.address}"]` };
      expect(await node.offer(hosts)).toMatchObject(refusal(/does not read .*certs.d/));
      expect([node.restarts(), existsSync(join(node.target, "certs.d"))]).toEqual([0, false]);

      const folders = `registry.config_path = "${node.target}/certs.d:/etc/docker/certs.d"`;
      expect(await node.offer({ "config.toml": node.config(folders) })).toMatchObject(READY);
      await node.record.promote();
      const result = await node.offer({ "config.toml": node.config(folders), ...hosts });
      expect(result).toMatchObject(isRelease1 ? READY : refusal(/that one folder/));
      for (const [path, text] of Object.entries(hosts)) write(join(node.target, path), text);
      await pullThroughCri(node.socket, `${registry.address}/a:1`);
      expect([node.restarts(), mirror.paths.length > 0]).toEqual([1, isRelease1]);

      const folder = `registry.config_path = "${node.target}/certs.d"\nstream_idle_timeout = "1h"`;
      expect(await node.offer({ "config.toml": node.config(folder), ...hosts })).toMatchObject(READY);
      await pullThroughCri(node.socket, `${registry.address}/b:1`);
      expect(mirror.paths.join()).toContain("/v2/b/");
    });

    test("what it would reject, ignore, lose or be taken over by is refused with no restart", async () => {
      const node = await containerdNode(version, { own: SYSTEMD });
      const main = (more) => ({ "config.toml": node.config(`${SYSTEMD}\n${more}`) });
      for (const [files, message] of [
        [main("max_concurrent_downloads = "), /Line \d+/],
        [main('max_concurrent_downloads = "many"'), /containerd rejects it/],
        [main("max_concurrent_download = 5"), /max_concurrent_download, which containerd does not load/],
        [main("disable_tcp_servic = false"), /disable_tcp_servic, which containerd does not load/],
        [main('[plugins."io.containerd.grpc.v1.cry"]\nenable_selinux = true'), /cry.enable_selinux, which/],
        [main('containerd.runtimes.runc.options.BinaryName = "/tmp/x"'), /can hand over the node/],
        [main('containerd.default_runtime_name = "nvida"'), /no runtime of that name/],
        [{ "config.d/50.toml": "version = 2\n[debug]\nlevel = 'warn'" }, /50.toml sets debug.level to "warn"/],
        [{ "config.toml": node.config("") }, /would also change .*SystemdCgroup from "true"/],
      ]) {
        expect(await node.offer(files)).toMatchObject(refusal(message));
      }
      expect([node.restarts(), node.onDisk(), readdirSync(node.target)]).toEqual([0, node.config(), ["config.toml"]]);
    });

    test("a drop-in gets through only where it leaves the rest of its plugin's section alone", async () => {
      const node = await containerdNode(version, { own: `${SYSTEMD}\nsandbox_image = "localhost/pause:1"` });
      const dropIn = (text) => ({ "conf.d/50.toml": text });
      const result = await node.offer(dropIn(`version = 2\n${CRI}\nmax_concurrent_downloads = 6`));
      const lost = refusal(/(?=.*SystemdCgroup from "true")(?=.*sandbox_image from "localhost)/);
      expect([result, node.restarts()]).toMatchObject(isRelease1 ? [lost, 0] : [READY, 1]);
      expect(await node.offer(dropIn("version = 2\n[debug]\nlevel = 'warn'"))).toMatchObject(READY);
    });

    test("renamed settings, a new runtime and a setting that the side drops get through", async () => {
      const allowFields = ["sandbox_image", "cni.bin_dir"].map((name) => `plugins.io.containerd.grpc.v1.cri.${name}`);
      const node = await containerdNode(version, { top: 'plugin_dir = "/nowhere"', allowFields });
      const more = `${SYSTEMD}\ncontainerd.runtimes.other.runtime_type = "io.containerd.runc.v2"\ncni.bin_dir = "/usr/bin"`;
      const renamed = `${more}\nsandbox_image = "localhost/pause:2"\nmax_concurrent_downloads = 3`;
      expect(await node.offer({ "config.toml": node.config(renamed) })).toMatchObject(READY);
      await node.record.promote();
      expect(await node.offer({ "config.toml": node.config(more) })).toMatchObject(READY);
      await node.record.promote();

      const empty = more.replace("/usr/bin", tempDir());
      expect(await node.offer({ "config.toml": node.config(empty) })).toMatchObject(refusal(/is empty or missing/));
    });

    test("a containerd that is up with no CRI has failed, and gets its own config back", async () => {
      const node = await containerdNode(version);
      const result = await node.offer({ "config.toml": node.config('stream_idle_timeout = "soon"') });
      expect(result).toMatchObject({
        state: "failed",
        message: expect.stringMatching(/^containerd: It does not serve/),
      });
      expect([node.restarts(), node.onDisk()]).toEqual([2, node.config()]);
      expect(await node.rollback()).toMatchObject({ state: "ready" });
    });

    test("lint refuses the hosts.toml files that it discards, and no others", async () => {
      const node = await containerdNode(version);
      for (const setting of [
        "skip_verify = true\nca = []\ncapabilities = ['PULL', 'resolve']\nheader.a = ['b']",
        'skip_verify = "true"',
        "ca = 1",
        "client = [['a', 'b', 'c']]",
        "header.a = 1",
        "capabilities = 'pull'",
        '[host."http://127.0.0.1:port"]',
        ...(isRelease1 ? [] : ['dial_timeout = "5"', 'dial_timeout = "5s"']),
      ]) {
        const [registry, mirror, folder] = [await startMirror(), await startMirror(), tempDir()];
        const [path, text] = [
          `certs.d/${registry.address}/hosts.toml`,
          `[host."http://${mirror.address}"]\n${setting}`,
        ];
        write(join(folder, path), text);
        const pull = [
          "-a",
          node.socket,
          "content",
          "fetch",
          "--hosts-dir",
          `${folder}/certs.d`,
          `${registry.address}/a:1`,
        ];
        await once(execFile(`${FOLDERS[version]}/ctr`, pull), "close");
        const isClean = lint(filesOf({ [path]: text }), { preset: "containerd" }).length === 0;
        expect(isClean, setting).toBe(mirror.paths.length > 0);
      }
    });
  });

  test("containerd 2 takes its own rewrite of a config, and not a drop-in that would end its migration", async () => {
    const node = await containerdNode("2", { own: SYSTEMD, allowFields: ["plugins", "stream_processors"] });
    const migrate = ["--config", join(node.target, "config.toml"), "config", "migrate"];
    const rewritten = execFileSync(`${FOLDERS[2]}/containerd`, migrate, { encoding: "utf8" });
    const strict = await containerdNode("2", { own: SYSTEMD });
    const dropIn = { "conf.d/50.toml": "version = 3\n[debug]\nlevel = 'warn'" };
    expect(await strict.offer(dropIn)).toMatchObject(refusal(/SystemdCgroup from "true"/));
    expect(await node.offer({ "config.toml": rewritten })).toMatchObject(READY);
  });

  test("a node's own config.toml is adopted with no flag, and a change of it still needs one", async () => {
    const node = await containerdNode("2", { own: SYSTEMD });
    // A single pass probes containerd only if it changes something.
    await node.offer({ "config.toml": node.config(`${SYSTEMD}\nmax_concurrent_downloads = 5`) });
    const { own } = await node.record.report({ name: "n1" });
    const nodes = [{ name: "n1", labels: {}, cpus: 1, memoryMi: 1, own }];
    const offered = (text, nodes) =>
      fieldsToAllow(lint(filesOf({ "config.toml": text }), { preset: "containerd", nodes }));
    expect(offered(node.config(), nodes)).toEqual([]);
    const forEmptyPool = {
      "hashroll.layout.yaml": "roots: [containerd]\nfiles: [{ match: gpu.txt, when: pool=gpu }]",
      "containerd/config.toml": node.config(),
      "gpu.txt": "",
    };
    expect(fieldsToAllow(lint(filesOf(forEmptyPool), { nodes }))).toEqual([]);
    expect(offered(node.config(), [...nodes, { ...nodes[0], name: "silent", own: undefined }])).toContain("root");
    expect(offered(node.config(SYSTEMD.replace("true", "false")), nodes)).toEqual([expect.stringMatching(/Cgroup$/)]);
  });

  test("a containerd that was down is asked once it is up", async () => {
    const node = await containerdNode("2");
    node.stop();
    const result = await node.offer({ "config.toml": node.config("max_concurrent_download = 5") });
    expect(result).toMatchObject({ reason: "verify-failed", message: expect.stringMatching(/does not load/) });
    expect(node.onDisk()).toBe(node.config());
  });

  test("a candidate is refused where containerd cannot be asked", async () => {
    const [node, programs] = [await containerdNode("2"), tempDir()];
    writeFileSync(join(programs, "unshare"), "#!/bin/sh\necho 'unshare: not permitted' >&2; exit 1", { mode: 0o755 });
    vi.stubEnv("PATH", `${programs}:${process.env.PATH}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    const result = await node.offer({ "config.toml": node.config("max_concurrent_downloads = 5") });
    expect(result).toMatchObject(refusal(/not checked by containerd: unshare: not permitted/));
  });

  test("on EKS, which rewrites config.toml at boot, that file is refused and a drop-in is not", async () => {
    const node = await containerdNode("2");
    write("/run/systemd/system/nodeadm-config.service", "");
    onTestFinished(() => rmSync("/run/systemd", { recursive: true }));
    const setting = "max_concurrent_downloads = 5";
    expect(await node.offer({ "config.toml": node.config(setting) })).toMatchObject(refusal(/at every boot/));
    expect(await node.offer({ "conf.d/50.toml": `version = 2\n${CRI}\n${setting}` })).toMatchObject(READY);
  });
});
