// What a node refuses because of its next pod or its next boot, beside a real kubelet.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { startCluster } from "../support/cluster.js";
import { describeWithKubelet } from "../support/describe-with-kubelet.js";
import { startKubelet } from "../support/kubelet.js";
import { tempDir, until } from "../support/processes.js";
import { HEADER } from "./drop-ins.js";
import { sysctlNode, sysctls } from "./nodes.js";

const dropIn = (fields) => ({ "50-ours.conf": HEADER + fields });
const PROTECT = dropIn("protectKernelDefaults: true");
const WANTED = "vm.overcommit_memory = 1\nkernel.panic = 10\nkernel.panic_on_oops = 1\n";
const READY = { state: "ready", side: "new", reason: undefined };
const refusal = (words) => ({ reason: "validate-failed", message: expect.stringMatching(words) });
const UID = "0b2c7a1e-5d1f-4c55-9d0e-3f6a8b9c1d2e";

function hide(directory) {
  execFileSync("mount", ["-t", "tmpfs", "tmpfs", directory]);
  onTestFinished(() => void execFileSync("umount", ["--lazy", directory]));
}

describeWithKubelet(import.meta.url, "foreseeing harm", () => {
  let cluster, kubelet;
  beforeAll(async () => {
    cluster = await startCluster();
    kubelet = await startKubelet(cluster, { name: "n1" });
  });
  afterEach(() => readdirSync(kubelet.dropInDir).forEach((name) => rmSync(join(kubelet.dropInDir, name))));
  afterAll(async () => {
    await kubelet?.stop();
    await cluster?.stop();
  });

  /** The kubelet is not restarted. Each pass reads its files afresh, and so takes it to run them. */
  const newNode = (old?) =>
    sysctlNode(old, {
      preset: "kubelet",
      target: kubelet.dropInDir,
      reload: "true",
      readBack: false,
      join: "apply",
      allowFields: ["resolvConf", "containerRuntimeEndpoint"],
    });

  test.for([
    `kubepods/burstable/pod${UID}`,
    `pids/kubepods/pod${UID}`,
    `kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod${UID.replaceAll("-", "_")}.slice`,
  ])("podPidsLimit must leave room for the pod in %s", async (cgroup) => {
    const node = await newNode();
    hide("/sys/fs/cgroup");
    mkdirSync(`/sys/fs/cgroup/${cgroup}`, { recursive: true });
    writeFileSync(`/sys/fs/cgroup/${cgroup}/pids.current`, "300\n");
    mkdirSync(join(kubelet.rootDir, `../pod-logs/shop_java-1_${UID}`), { recursive: true });
    expect(await node.offer(dropIn("podPidsLimit: 200"))).toMatchObject(
      refusal(/200, and the pod shop\/java-1 runs 300/),
    );
    expect(await node.offer(dropIn("podPidsLimit: 301"))).toMatchObject(READY);
  });

  test("podPidsLimit is not checked where no pod can be seen", async () => {
    const node = await newNode();
    hide("/sys/fs/cgroup");
    const message = expect.stringContaining("podPidsLimit was not checked");
    expect(await node.offer(dropIn("podPidsLimit: 5"))).toMatchObject({ ...READY, reason: "not-checked", message });
  });

  test("a path that the machine lacks is refused, and one behind links is found", async () => {
    const [node, home] = [await newNode(), tempDir()];
    symlinkSync(`${home}/real`, `${home}/folder`);
    symlinkSync("folder/resolv.conf", `${home}/link`);
    expect(await node.offer(dropIn(`resolvConf: ${home}/link`))).toMatchObject(
      refusal(/link, which this machine lacks/),
    );
    const socket = dropIn("containerRuntimeEndpoint: unix:///run/no.sock");
    expect(await node.offer(socket)).toMatchObject(refusal(/no.sock, which this machine lacks/));
    mkdirSync(`${home}/real`);
    writeFileSync(`${home}/real/resolv.conf`, "");
    expect(await node.offer(dropIn(`resolvConf: ${home}/link`))).toMatchObject(READY);
  });

  test("protectKernelDefaults is switched on only with the values for the next boot, which must then stay", async () => {
    const node = await newNode();
    expect(await node.offer(PROTECT)).toMatchObject(refusal(/vm.overcommit_memory = 1, and no file in sysctl.d/));
    expect(await node.offer({ ...PROTECT, ...sysctls(WANTED) })).toMatchObject(READY);
    await node.record.promote();

    const changed = sysctls(WANTED.replace("= 10", "= 60"));
    expect(await node.offer({ ...PROTECT, ...changed })).toMatchObject(
      refusal(/panic = 10, and 50-ours.conf sets it to 60/),
    );
    const dropped = sysctls(WANTED.replace(/vm.*/, ""));
    expect(await node.offer({ ...PROTECT, ...dropped })).toMatchObject(refusal(/would not start after a reboot/));
    expect(await node.offer(dropped)).toMatchObject(READY);
  });

  test("a kubelet that has its values from elsewhere takes other kernel settings, and dies of a wrong one", async () => {
    writeFileSync(join(kubelet.dropInDir, "10-own.conf"), PROTECT["50-ours.conf"]);
    const node = await newNode();
    expect(await node.offer(sysctls("-net.no.such = 1"))).toMatchObject(READY);
    expect(await node.offer(sysctls("kernel.pani[c] = 60"))).toMatchObject(refusal(/sets it to 60/));

    // In these namespaces it is a plain file.
    writeFileSync("/proc/sys/kernel/panic", "60\n");
    await kubelet.restart();
    await until(() => !kubelet.running(), "the kubelet to exit", 40_000);
    expect(kubelet.log()).toContain("invalid kernel flag: kernel/panic");
  });
});
