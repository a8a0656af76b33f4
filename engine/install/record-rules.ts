// No side changes in place, and a writer of records writes nothing else.
import { KIND_LABEL, OWN_PREFIX } from "../record/configmap.js";
import { FEEDS_LABEL, OUTCOME_PREFIX } from "../record/desired.js";
import { RETIRED } from "../record/record.js";
import { DRAIN_KEY, KEEP_KEYS } from "../fleet/drain-mark.js";
import { GROUP_KEY } from "../fleet/node.js";
import { confinedAs, holds, kept, keptBut, keptButUnder, MARKS, NODE_METADATA_KEPT, type Rules } from "./cel.js";

/**
 * What the rules need of a record, as variables that begin with `name`. CEL has neither JSON nor SHA-256, so seals are
 * found by pattern and only compared: the nodes check them against the files.
 */
function reading(name: string, object: string): Record<string, string> {
  const seal = (side: string) => `variables.${name}Meta.find(r'"${side}"\\s*:\\s*\\{[^}]*')`;
  const revision = (text: string) => `${text}.find(r'"revision"\\s*:\\s*"[0-9a-f]{64}').find('[0-9a-f]{64}')`;
  const keys = (prefix: string) =>
    `variables.${name}Text.filter(k, k.startsWith('${prefix}')) + variables.${name}Bytes.filter(k, k.startsWith('${prefix}'))`;
  return {
    [`${name}Text`]: `dyn(${object}).?data.orValue({})`,
    [`${name}Bytes`]: `dyn(${object}).?binaryData.orValue({})`,
    [`${name}Old`]: keys("old."),
    [`${name}New`]: keys("new."),
    [`${name}Meta`]: `string(variables.${name}Text[?'rollout.json'].orValue(''))`,
    [`${name}Seal`]: seal("old"),
    [`${name}Revision`]: revision(`variables.${name}Seal`),
    [`${name}Ancestors`]: `variables.${name}Seal.find(r'"ancestors"\\s*:\\s*\\[[^\\]]*').findAll('[0-9a-f]{64}')`,
    [`${name}ByReference`]: `variables.${name}Seal.matches(r'"ref"\\s*:')`,
    [`${name}Candidate`]: revision(seal("new")),
    [`${name}Salt`]: `variables.${name}Meta.find(r'"salt"\\s*:\\s*\\d+').find(r'\\d+')`,
    [`${name}Pins`]: seal("pins"),
  };
}

/**
 * Whether the side `to` has the files that the side `from` had. Text that a person stored as binaryData moves to data
 * when hashroll next writes the record, and CEL cannot decode it to compare.
 */
function sameFiles(from: "Old" | "New", to: "Old" | "New"): string {
  const key = `'${to.toLowerCase()}.' + k.substring(4)`;
  return `size(variables.was${from}) == size(variables.now${to}) && variables.was${from}.all(k, k in variables.wasText
  ? variables.nowText[?(${key})] == variables.wasText[?k]
  : variables.nowBytes[?(${key})] == variables.wasBytes[?k] ||
    (${key} in variables.nowText && variables.nowMeta != variables.wasMeta))`;
}

const percentIs = (name: string, digits: string) =>
  `string(variables.${name}Text[?'percent'].orValue('')).matches(r'^\\s*${digits}([.,]0+)?\\s*%?\\s*$')`;

const annotation = (object: string, key: string) => `dyn(${object}).metadata.?annotations[?'${key}'].orValue('')`;
const isCordoned = (object: string) => `dyn(${object}).?spec.?unschedulable.orValue(false)`;
const ownsCordon = (object: string) => `string(${annotation(object, DRAIN_KEY)}).contains('"cordoned":true')`;

const markOf = (object: string) => `string(${annotation(object, DRAIN_KEY)})`;
const valueOfK = (object: string) => `dyn(${object}).metadata.?annotations[?k]`;

export const RECORD_RULES: Rules = {
  variables: {
    ...reading("was", "oldObject"),
    ...reading("now", "object"),
    isNode: "request.resource.resource == 'nodes'",
    edited: `!variables.isNode && request.operation == 'UPDATE' && 'percent' in variables.wasText &&
(variables.wasMeta != '' || size(variables.wasOld) + size(variables.wasNew) > 0)`,
    atZero: percentIs("now", "0+"),
    oldKept: sameFiles("Old", "Old"),
    newKept: sameFiles("New", "New"),
    promoted: `${percentIs("was", "0*100")} &&
(variables.wasMeta == '' ? size(variables.wasNew) > 0 : variables.nowRevision == variables.wasCandidate) &&
size(variables.nowNew) == 0 && variables.nowCandidate == '' &&
${sameFiles("New", "Old")}`,
    // `revert --now`: an earlier old side comes back, and the present one becomes its ancestor.
    reverted: `variables.atZero && variables.nowSeal.matches(r'"reverts"\\s*:') &&
variables.nowRevision in variables.wasAncestors && size(variables.nowNew) == 0 && variables.nowCandidate == '' &&
size(variables.nowAncestors) > 0 && variables.nowAncestors[0] == variables.wasRevision`,
    // Into or out of a ConfigMap of its own.
    oldMoved: `variables.atZero && (variables.nowByReference
  ? size(variables.nowOld) == 0
  : variables.wasByReference && variables.nowRevision == variables.wasRevision)`,
    // A seal that descends from nothing makes the nodes hold, which is how an edited or broken record is sealed again.
    sealKept: `(variables.nowRevision == variables.wasRevision && variables.nowAncestors == variables.wasAncestors) ||
(size(variables.nowAncestors) == 0 && (variables.atZero || variables.wasMeta == ''))`,
    // The controller says on a desired ConfigMap what became of its files.
    outcomeOnly: `request.operation == 'UPDATE' && '${FEEDS_LABEL}' in dyn(oldObject).metadata.?labels.orValue({}) &&
${[...NODE_METADATA_KEPT, ...["data", "binaryData", "immutable"].map(kept)].join(" &&\n")} &&
${keptButUnder("metadata.annotations", OUTCOME_PREFIX)}`,
    confined: confinedAs("writer"),
    onlyDrains: holds(MARKS.drainer),
  },
  validations: [
    [
      `!variables.edited || ('percent' in variables.nowText &&
  (variables.wasMeta == '' || variables.nowMeta != '') &&
  (${kept("immutable")} || !dyn(object).?immutable.orValue(false)))`,
      "A record must keep percent and rollout.json, and must not become immutable. To change its files: rollout start PATH",
    ],
    [
      "!variables.edited || ((variables.oldKept || variables.oldMoved) && variables.sealKept) || variables.promoted || variables.reverted",
      "The old side cannot be edited in place: it changes only by promotion at 100% or by a revert. Stage the change: rollout start PATH",
    ],
    [
      `!variables.edited || variables.atZero || (variables.newKept && (variables.wasMeta == '' ||
  (variables.nowCandidate == variables.wasCandidate && variables.nowSalt == variables.wasSalt &&
  variables.nowPins == variables.wasPins))) || variables.promoted`,
      "The candidate cannot be edited above 0%. Replace it: rollout start --replace PATH",
    ],
    [
      `variables.isNode || !variables.confined || (request.operation == 'DELETE'
  ? oldObject.metadata.name.startsWith('${OWN_PREFIX}revision.')
  : object.metadata.name.startsWith('${OWN_PREFIX}') || (
    'percent' in variables.nowText && (oldObject == null || 'percent' in variables.wasText) &&
    ${holds(MARKS.record, "object.metadata.name")}) || variables.outcomeOnly)`,
      "This role may write only the records that it was installed for, and may delete none. An administrator adds one with: rollout install --record NAME",
    ],
    [
      `request.operation != 'DELETE' || dyn(oldObject).metadata.?labels[?'${KIND_LABEL}'].orValue('') != 'record' ||
variables.wasMeta.matches(r'"requires"\\s*:\\s*\\[[^\\]]*"${RETIRED}"') ||
namespaceObject.status.phase == 'Terminating'`,
      `This record holds its nodes' config, its freeze and its bad marks. To delete only this one, first remove its label ${KIND_LABEL}. To leave hashroll: rollout uninstall`,
    ],
    [
      `!variables.isNode || (
  ${NODE_METADATA_KEPT.join(" &&\n  ")} &&
  ${keptBut("spec", "unschedulable").replaceAll("\n", "\n  ")} &&
  ${keptBut("metadata.annotations", GROUP_KEY, DRAIN_KEY, ...KEEP_KEYS).replaceAll("\n", "\n  ")}) || !variables.confined`,
      `This role may change nothing of a Node but its ${GROUP_KEY} annotation, and what a drain needs.`,
    ],
    [
      `!variables.isNode || (${isCordoned("oldObject")}
  ? (${isCordoned("object")}
    ? !${ownsCordon("object")} || ${ownsCordon("oldObject")}
    : ${ownsCordon("oldObject")})
  : !${isCordoned("object")} || ${ownsCordon("object")}) || !variables.confined`,
      `This role may cordon a Node only with its ${DRAIN_KEY} annotation, and may lift no other cordon.`,
    ],
    [
      `!variables.isNode || [${KEEP_KEYS.map((key) => `'${key}'`).join(", ")}].all(k,
  ${markOf("oldObject")}.contains(k) || (${markOf("object")}.contains(k)
  ? !${valueOfK("oldObject")}.hasValue()
  : ${valueOfK("object")} == ${valueOfK("oldObject")})) || !variables.confined`,
      `This role may keep a Node from autoscalers only with its ${DRAIN_KEY} annotation, and may remove no other such annotation.`,
    ],
    [
      `!variables.isNode || ${annotation("object", GROUP_KEY)} == ${annotation("oldObject", GROUP_KEY)} ||
!variables.confined || !variables.onlyDrains`,
      "This role may not move a Node to another group.",
    ],
  ],
};
