import * as v from "valibot";
import { describeIssue } from "../base/json.js";
import { decodeText, quote } from "../base/text.js";
import { parseYaml } from "../base/yaml.js";
import { badInput } from "../base/errors.js";
import { DISTRIBUTION_NAMES, PRESET_NAMES } from "../presets/names.js";

const text = v.optional(v.string());
const duration = v.optional(v.union([v.string(), v.number()]));

const reloads = v.optional(
  v.array(
    v.strictObject({
      match: v.pipe(v.string(), v.nonEmpty()),
      reload: v.pipe(
        v.nullable(v.string()),
        v.transform((command) => (command === "none" ? null : command)),
      ),
    }),
  ),
);
const preset = v.optional(v.picklist(PRESET_NAMES));

const RootSchema = v.strictObject({ target: text, validate: text, reload: text, reloads, probe: text, preset });
export type RootSettings = v.InferOutput<typeof RootSchema>;

const LabelValue = v.pipe(v.union([v.string(), v.number(), v.boolean()]), v.transform(String));

/** An agent's local config file. Each key but `reloads` and `roots` is also a flag, and the flag wins. */
const SettingsSchema = v.strictObject({
  node: text,
  name: text,
  namespace: text,
  firstRecord: text,
  kubeconfig: text,
  context: text,
  dir: text,
  mount: text,
  target: text,
  state: text,
  validate: text,
  before: text,
  reload: text,
  reloads,
  probe: text,
  after: text,
  preset,
  distribution: v.optional(v.picklist(DISTRIBUTION_NAMES)),
  reboot: text,
  root: v.optional(v.array(v.string())),
  roots: v.optional(v.record(v.string(), RootSchema)),
  labels: v.optional(v.union([v.array(v.string()), v.record(v.string(), LabelValue)])),
  allowFields: v.optional(v.array(v.string())),
  readBack: v.optional(v.boolean()),
  rebootGuard: text,
  liftTaint: v.optional(v.boolean()),
  join: v.optional(v.picklist(["apply", "hold", "auto"])),
  drift: v.optional(v.picklist(["repair", "report"])),
  reportEvery: duration,
  idleReportEvery: duration,
  probeEvery: duration,
  probeTimeout: duration,
  hookTimeout: duration,
  drainTimeout: duration,
  relistEvery: duration,
  listen: v.optional(v.union([v.string(), v.number()])),
});

export type AgentSettings = v.InferOutput<typeof SettingsSchema>;

/** YAML takes 1.10 and 007 for numbers, and a label is text. */
function labelsAsTyped(bytes: Uint8Array, source: string): Pick<AgentSettings, "labels"> {
  const { output, success } = v.safeParse(
    v.object({ labels: SettingsSchema.entries.labels }),
    parseYaml(decodeText(bytes), source, "text")[0],
  );
  if (!success) throw badInput("bad-config", `${source}: write out each of the labels, with no merge key.`);
  return output;
}

export function parseAgentSettings(bytes: Uint8Array, source: string): AgentSettings {
  const [document = {}, ...more] = parseYaml(decodeText(bytes), source);
  if (more.length > 0) throw badInput("bad-config", `${source} holds more than one YAML document.`);
  const parsed = v.safeParse(SettingsSchema, document, { abortEarly: true });
  if (parsed.success)
    return parsed.output.labels ? { ...parsed.output, ...labelsAsTyped(bytes, source) } : parsed.output;
  const [issue] = parsed.issues;
  const problem =
    issue.expected === "never"
      ? `unknown key ${quote(v.getDotPath(issue) ?? "")}. Keys are written like reportEvery`
      : describeIssue(issue);
  throw badInput("bad-config", `${source}: ${problem}.`, { next: "rollout agent --help" });
}
