import type { ErrorObject, Options, ValidateFunction } from "ajv";
import { badInput, messageOf } from "./errors.js";
import { LIMITS } from "./limits.js";
import { clip, decodeText, plural, quote } from "./text.js";
import { parseYaml } from "./yaml.js";

/** Published schemas carry keywords and formats of their own, such as `x-kubernetes-*` and `int32`. */
const OPTIONS: Options = { strict: false, validateFormats: false, allErrors: true, logger: false, ownProperties: true };
const SHOWN_FAULTS = 3;

/** A function that throws if a document breaks the schema. Nothing is fetched, so every `$ref` must be in the file. */
export async function compileSchema(
  bytes: Uint8Array,
  source: string,
): Promise<(document: unknown, name: string) => void> {
  const unusable = (why: string) => badInput("bad-schema", `The schema ${source} cannot be used: ${clip(why, 300)}.`);
  const [parsed, ...more] = parseYaml(decodeText(bytes), source);
  if (typeof parsed !== "object" || !parsed || Array.isArray(parsed) || more.length > 0)
    throw unusable("it is not one object");
  checkExpansion(parsed, source);
  // An asynchronous validator returns a promise, which would pass for "valid".
  const { $schema: draft, $async, ...schema } = parsed as Record<string, unknown>;
  const ajv = await validatorFor(draft, schema);
  if (!ajv) throw unusable(`${quote(String(draft))} is not draft-07, 2019-09 or 2020-12`);
  const known = ajv.RULES.keywords;
  if (Object.keys(schema).length > 0 && !Object.keys(schema).some((key) => Object.hasOwn(known, key))) {
    throw unusable("it has no JSON Schema keyword, so it would accept anything");
  }

  let validate: ValidateFunction;
  try {
    validate = ajv.compile(schema);
  } catch (error) {
    const missing = (error as { missingRef?: string }).missingRef;
    throw unusable(missing ? `${quote(missing)} is not in the file, and nothing is fetched` : messageOf(error));
  }
  return (document, name) => {
    checkExpansion(document, name);
    try {
      if (validate(document)) return;
    } catch (error) {
      throw unusable(error instanceof RangeError ? "it refers to itself without end" : messageOf(error));
    }
    const faults = [...new Set((validate.errors ?? []).map(describe))];
    const rest = faults.length > SHOWN_FAULTS ? `; and ${faults.length - SHOWN_FAULTS} more` : "";
    throw badInput(
      "schema-violation",
      `${name} breaks the schema ${source}: ${faults.slice(0, SHOWN_FAULTS).join("; ")}${rest}.`,
    );
  };
}

/** With no draft named it is the newest, unless the schema is only valid as the older ones write it. */
async function validatorFor(draft: unknown, schema: object) {
  const named = typeof draft === "string" ? /json-schema\.org\/(?:draft[-/])?([^/#]+)/.exec(draft)?.[1] : draft;
  if (named === undefined && draft !== undefined) return undefined;
  if (named === undefined || named === "schema" || named === "2020-12") {
    const ajv = new (await import("ajv/dist/2020.js")).default.Ajv2020(OPTIONS);
    if (named === "2020-12" || ajv.validateSchema(schema) === true) return ajv;
  } else if (named === "2019-09") {
    return new (await import("ajv/dist/2019.js")).default.Ajv2019(OPTIONS);
  } else if (named !== "07" && named !== "06") {
    return undefined;
  }
  return new (await import("ajv")).default.Ajv(OPTIONS);
}

function describe({ instancePath, params, message = "is not valid" }: ErrorObject): string {
  const { additionalProperty, unevaluatedProperty, missingProperty, allowedValues } = params as Record<string, unknown>;
  const child = additionalProperty ?? unevaluatedProperty ?? missingProperty;
  const steps = instancePath
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  if (typeof child === "string") {
    return `${quote([...steps, child].join("."), 200)} ${missingProperty === undefined ? "is not a known key" : "is missing"}`;
  }
  const rule = allowedValues ? `must be one of ${JSON.stringify(allowedValues)}` : message;
  return `${steps.length > 0 ? quote(steps.join("."), 200) : "the top level"} ${clip(rule, 200)}`;
}

/** A validator follows every alias, and a few dozen aliases of aliases stand for billions of values. */
function checkExpansion(document: unknown, name: string): void {
  let values = 0;
  const visit = (value: unknown, depth: number): void => {
    if (depth > LIMITS.nestingDepth)
      throw badInput("too-large", `${name} nests more than ${LIMITS.nestingDepth} deep.`);
    if (++values > LIMITS.recordBytes) {
      throw badInput("too-large", `${name} expands to more than ${plural(LIMITS.recordBytes, "value")}.`);
    }
    if (typeof value === "object" && value !== null) for (const child of Object.values(value)) visit(child, depth + 1);
  };
  visit(document, 0);
}
