// Layouts, templates and kinds of node, as tables.
import { expect, test } from "vitest";
import { checkFiles, lint } from "../../engine/index.js";
import { fieldChanges } from "../../engine/presets/changes.js";
import { kindsOf } from "../../engine/layout/kinds.js";
import { parseAgentSettings } from "../../engine/app/agent-settings.js";
import { render, sideFrom } from "../../engine/layout/side.js";
import { resizingOf } from "../../engine/presets/resizing.js";
import { filesOf } from "./node.js";

const LAYOUT = "hashroll.layout.yaml";
const WEB = { name: "web-1", labels: { pool: "web" }, cpus: 4, memoryMi: 16_000 };
const GPU = { name: "gpu-1", labels: { pool: "gpu", "example.com/cards": "8" }, cpus: 64, memoryMi: 512_000 };
const FILES = { "a.conf": "a", "gpu.conf": "gpu", "sysctl/k.conf": "vm.swappiness = 1" };
const KUBELET = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";
const TEMPLATED = { [LAYOUT]: "files: [{ match: t.conf, template: true }]" };

const textsOn = (node, texts) =>
  Object.fromEntries([...render(sideFrom(filesOf(texts)), node)].map(([name, bytes]) => [name, String(bytes)]));
const rendered = (text, node = WEB) => textsOn(node, { ...TEMPLATED, "t.conf": text })["t.conf"];

test("a layout sends folders to roots and files to some nodes, and is itself no node's file", () => {
  const side = { ...FILES, [LAYOUT]: "roots: [sysctl]\nfiles:\n  - { match: gpu.conf, when: pool=gpu }" };
  expect(textsOn(WEB, side)).toEqual({ "a.conf": "a", "[sysctl]/k.conf": "vm.swappiness = 1" });
  expect(Object.keys(textsOn(GPU, side))).toContain("gpu.conf");
});

test("every entry that matches a path applies", () => {
  const layout = `files:
    - { match: "**", when: pool }
    - { match: "gpu.*", when: "pool in (gpu)", disruption: reboot }
    - { match: "*.conf", disruption: drain }`;
  const side = sideFrom(filesOf({ ...FILES, [LAYOUT]: layout }));
  expect(render(side, { ...WEB, labels: {} }).size).toBe(0);
  expect(render(side, WEB).layout.disruptions).toEqual({ "a.conf": "drain" });
  expect(render(side, GPU).layout.disruptions).toEqual({ "a.conf": "drain", "gpu.conf": "reboot" });
});

const CLEAN = "roots:\n  - sysctl\nfiles:\n  - match: a.conf\n    template: true\n    disruption: drain\n";
test.for([
  ["CRLF and a byte order mark", `\uFEFF${CLEAN.replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\uFEFF${CLEAN}`, "utf16le")],
  ["a comment and markers", `# Ours\n---\n${CLEAN}\n\n...\n`],
  ["other words", CLEAN.replace("true", "Yes").replace("drain", "Drain")],
  ["JSON", '{"roots": ["sysctl"], "files": [{"match": "a.conf", "template": true, "disruption": "drain"}]}'],
])("a layout saved with %s is the same layout", ([, text]) => {
  const on = (layout) => {
    const files = render(sideFrom(filesOf({ ...FILES, "a.conf": "${{ 1 + 1 }}", [LAYOUT]: layout })), WEB);
    return [[...files], files.layout];
  };
  expect(on(text)).toEqual(on(CLEAN));
});

test.for([
  ["roots: [sysctl]\nfile: []", /:2: There is no key "file"/],
  ["Roots: [sysctl]", /:1: There is no key "Roots"/],
  ["roots: sysctl", /:1: roots must be a list/],
  ["roots:\n  - sysctl\n  - ../etc", /:3: A root's name/],
  ["roots:\n  - sysctl\n  - sysctl", /:3: .* named twice/],
  ["roots: [containerd]", /:1: There is no file in a folder containerd\//],
  ["files:\n  - match: a.conf\n  - when: pool=gpu", /:3: The key "match" is missing/],
  ["files:\n  - match: a.conf\n  - mach: gpu.conf", /:3: There is no key "mach"/],
  ["files:\n  - match: a.conf\n\n    when: pool=?", /:4: The selector/],
  ["files:\n  - match: a.conf\n    when:", /:3: when is empty/],
  ["files:\n  - match: a.conf\n    disruption: evict", /:3: disruption must be restart, drain or reboot/],
  ["files:\n  - match: a.conf\n  - match: K.conf", /:3: "K.conf" matches no file. Is it meant for sysctl\/k.conf/],
  ['files: [{ match: "*a*a*a*a" }]', /at most 3 times/],
  ["files: [a.conf]", /:1: Expected a mapping/],
  ["roots: [\nfiles: 1", /does not parse: .*\(2:/],
])("the layout %j is refused with its line", ([layout, message]) => {
  expect(() => sideFrom(filesOf({ ...FILES, [LAYOUT]: layout }))).toThrow(message);
});

test.for([
  "hashroll.layout.yml",
  "hashroll-layout.yaml",
  "hashroll.layout.yaml.txt",
  "Hashroll.Layout.yaml",
  "config/hashroll.layout.yaml",
])("%s is refused, since no rule of it would apply", (name) =>
  expect(checkFiles(filesOf({ [name]: "" }))).rejects.toThrow(/would not be read/),
);

test.for([
  ["${{ node.memoryMi / 16 + 255 }}Mi", "1255Mi"],
  ["${{node.name}} ${{ node.cpus > 2 }} ${{ double(node.cpus) * 0.25 }}", "web-1 true 1"],
  ["${{ node.labels['pool'].upperAscii() }}", "WEB"],
  ["${{ node.labels[?'zone'].orValue('none') }} ${{ has(node.labels.pool) }}", "none true"],
  ["${{ 'constructor' in node.labels }}", "false"],
  ["${{ '${{' }} x }} ${ y } {{ z }}", "${{ x }} ${ y } {{ z }}"],
  ["\uFEFFé\r\n${{ 'ü' }}\r\n", "\uFEFFé\r\nü\r\n"],
])("the template %j", ([text, result]) => expect(rendered(text)).toBe(result));

test("bytes that are not text stay as they are, and a label is never a template", () => {
  const bytes = Buffer.from("\xff\xfe ${{ node.labels.pool }}", "latin1");
  const files = render(sideFrom(filesOf({ ...TEMPLATED, "t.conf": bytes })), { ...WEB, labels: { pool: "${{ 1 }}" } });
  expect(files.get("t.conf")).toEqual(Buffer.from("\xff\xfe ${{ 1 }}", "latin1"));
});

test.for([
  ["a\nb ${{ node.memory }}", /t.conf:2: .*memory/],
  ["${{ 1 }}\r\n\r\n${{ 1 + }}", /t.conf:3: /],
  ["${{\n1\n}}\n${{ node.name + 1 }}", /t.conf:4: /],
  ["\n${{ node.cpus", /t.conf:2: \$\{\{ is never closed/],
  ["${{ node.labels }}", /gives a map/],
  ["${{ [1].map(x, [1].map(y, x)).size() }}", /cannot call map/],
  ["${{ cel.bind(a, 'x', a + a) }}", /cannot call bind/],
  ["${{ node.name.matches('(a+)+$') }}", /cannot call matches/],
  [`\${{ ${"1 + ".repeat(300)}1 }}`, /at most 1,000 characters/],
  ["${{ 1 }}".repeat(257), /at most 256 expressions/],
  [Buffer.from("\uFEFF${{ 1 }}", "utf16le"), /must be UTF-8/],
])("template %# is refused before any node is known", ([text, message]) => {
  expect(() => sideFrom(filesOf({ ...TEMPLATED, "t.conf": text }))).toThrow(message);
});

test("nodes that get the same files are one kind, whatever their names, and those that a template fails on are none", () => {
  const candidate = filesOf({
    ...TEMPLATED,
    "t.conf": "${{ node.name }} ${{ node.memoryMi / 1000 }} ${{ node.labels.pool.size() }}",
  });
  const nodes = [GPU, WEB, { ...WEB, name: "web-2", memoryMi: 16_001 }, { ...WEB, name: "bare", labels: {} }];
  const { kinds, failures } = kindsOf(new Map(), candidate, nodes);
  expect(kinds.map(({ description, nodes }) => [description, nodes.length])).toEqual([
    ["like web-1 (16000Mi)", 2],
    ["like gpu-1 (512000Mi)", 1],
  ]);
  expect(failures).toEqual([{ node: "bare", message: expect.stringMatching(/^t.conf:1: on bare: .*pool/) }]);
});

test("a kind that loses a file is a kind too", () => {
  const old = filesOf({ ...FILES, [LAYOUT]: "files: [{ match: gpu.conf, when: pool=gpu }]" });
  expect(kindsOf(old, filesOf({ "a.conf": "a" }), [WEB, GPU]).kinds).toHaveLength(2);
});

test("what is rendered gets the checks of a plain file, on each kind of node", async () => {
  const files = filesOf({ ...TEMPLATED, "t.conf": `${KUBELET}maxPods: \${{ node.cpus * 10 - 100 }}` });
  expect(lint(files, { nodes: [GPU] })).toEqual([]);
  expect(lint(files, { nodes: [WEB, GPU] })).toMatchObject([
    { severity: "error", file: "t.conf", message: expect.stringMatching(/^On nodes like web-1 \(4 CPUs\): .*maxPods/) },
  ]);
  const json = {
    [LAYOUT]: "files: [{ match: a.json, template: true }]",
    "a.json": '{"n": ${{ node.cpus > 8 ? "1" : "x" }}}',
  };
  await checkFiles(filesOf(json), undefined, [GPU]);
  await expect(checkFiles(filesOf(json), undefined, [GPU, WEB])).rejects.toThrow(/a.json does not parse/);
});

test("a file that no node gets yet is checked too, and with no fleet lint says what it could not check", () => {
  const forGpus = { [LAYOUT]: "files: [{ match: t.conf, when: pool=gpu }]", "t.conf": `${KUBELET}maxPods: many` };
  expect(lint(filesOf(forGpus))).toMatchObject([{ key: "maxPods" }]);
  expect(lint(filesOf(forGpus), { nodes: [WEB] })).toMatchObject([{ key: "maxPods" }, { code: "layout" }]);
  expect(lint(filesOf({ ...TEMPLATED, "t.conf": "${{ node.labels.pool }}" }))).toMatchObject([{ code: "not-checked" }]);
  expect(lint(filesOf({ "t.conf": "${{ node.cpus }}" }))).toMatchObject([{ code: "not-a-template" }]);
});

test("a root is linted by the preset of its name, and its changes are shown by field", () => {
  const side = (text) => filesOf({ [LAYOUT]: "roots: [sysctl]", "sysctl/k.conf": text, "k.conf": KUBELET });
  expect(lint(side("net.ipv4.ip_forward = 0"), { preset: "kubelet" }).filter(({ key }) => key)).toMatchObject([
    { file: "sysctl/k.conf", code: "strand-field" },
  ]);
  expect(fieldChanges(side("vm.swappiness=1"), side("vm/swappiness = 2"))).toEqual([
    { field: "vm.swappiness", old: "1", new: "2", effect: "" },
  ]);
});

test("whether pods fit is worked out from each node's own rendering", () => {
  const resizing = resizingOf(
    new Map(),
    filesOf({ ...TEMPLATED, "t.conf": `${KUBELET}maxPods: \${{ node.cpus * 2 }}` }),
  );
  const sizing = { main: {}, dropIns: {}, flags: {} };
  const node = (facts) => ({ capacity: { cpu: facts.cpus, pods: 110 }, allocatable: { pods: 110 }, sizing, facts });
  expect([WEB, GPU].map((facts) => resizing.offers(node(facts)).get("pods").most)).toEqual([8, 128]);
  expect([...resizing.fields]).toEqual([["maxPods", "pods"]]);
});

test("a template can clamp, and is told how to take a fraction", () => {
  const clamped = "${{ min(max(node.memoryMi / 20, 256), 1024) }}";
  expect([1000, 16_000, 512_000].map((memoryMi) => rendered(clamped, { ...WEB, memoryMi }))).toEqual([
    "256",
    "800",
    "1024",
  ]);
  expect(() => rendered("${{ node.memoryMi * 0.05 }}")).toThrow("int(double(node.memoryMi) * 0.05)");
  expect(() => rendered("${{ max(node.cpus, 0.5) }}")).toThrow("do not mix");
  expect(rendered("${{ int(double(node.memoryMi) * 0.05) }} ${{ min(0.5, 1.5) }}")).toBe("800 0.5");
});

const named = (name) => ({ ...WEB, name, labels: { "kubernetes.io/hostname": `${name}.internal` } });

test("a template that decides by name is checked for each outcome", () => {
  const side = (small) =>
    filesOf({ ...TEMPLATED, "t.conf": `${KUBELET}maxPods: \${{ node.name.startsWith("small-") ? ${small} : 110 }}` });
  const nodes = ["big-1", "big-2", "small-1"].map(named);
  expect(lint(side(-1), { nodes })).toMatchObject([{ severity: "error", message: expect.stringContaining("small-1") }]);

  const resizing = resizingOf(filesOf({}), side(2));
  const size = { capacity: { pods: 110 }, allocatable: { pods: 110 } };
  const offered = nodes.map((facts) => JSON.stringify(resizing.offers({ ...size, facts }).get("pods")));
  expect([offered[0] === offered[1], offered[0] === offered[2]]).toEqual([true, false]);
});

test("a node's own host name makes no kind, and kinds hold no copy of their files", () => {
  const nodes = Array.from({ length: 5000 }, (_, index) => named(`node-${index}`));
  const kindsWith = (expression) =>
    kindsOf(filesOf({}), filesOf({ ...TEMPLATED, "t.conf": `\${{ ${expression} }}${"#".repeat(100_000)}` }), nodes)
      .kinds;
  expect(kindsWith('node.labels["kubernetes.io/hostname"]')).toHaveLength(1);
  const before = process.memoryUsage().arrayBuffers;
  const kinds = kindsWith('node.name.split("-")[1]');
  expect(process.memoryUsage().arrayBuffers - before).toBeLessThan(10_000_000);
  expect(kinds).toHaveLength(5000);
});

test.for([
  [{ [LAYOUT]: "files: [{ match: a.conf, when: pool=gpuu }]", "a.conf": "" }, /No node matches pool=gpuu/],
  [{ [LAYOUT]: "# Later\n", "a.conf": "" }, /no effect/],
  [{ "sysctl/a.conf": "" }, /goes under the agent's target, where sysctl does not look/],
  [{ [LAYOUT]: "roots: [sysctl]", "sysctl/a.conf": "", "containerd/config.toml": "" }, /containerd does not look/],
])("%j is told what will happen", ([files, words]) => {
  expect(lint(filesOf(files), { nodes: [WEB, GPU] })).toMatchObject([{ message: expect.stringMatching(words) }]);
});

test("an agent's labels stay as they are typed", () => {
  const { labels } = parseAgentSettings(Buffer.from("labels: {version: 1.10, rack: 007, gpu: True}"), "agent.yaml");
  expect(labels).toEqual({ version: "1.10", rack: "007", gpu: "True" });
});
