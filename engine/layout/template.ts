// A file with CEL between ${{ and }}. Every other byte stays as it is.
import { Environment, type ASTNode } from "@marcbachmann/cel-js";
import { badInput, firstLineOf } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { clip, plural } from "../base/text.js";
import type { NodeFacts } from "./node-files.js";

export interface Expression {
  /** Which of a node's facts it reads. */
  readonly reads: readonly (keyof NodeFacts)[];
  /** Throws with the file and the line. */
  textFor(node: NodeFacts): string;
}

export interface Template {
  readonly expressions: readonly Expression[];
  render(node: NodeFacts): Uint8Array;
}

export const OPEN = "${{";
const CLOSE = "}}";
const FACTS = { name: "string", labels: "map<string, string>", cpus: "int", memoryMi: "int" } as const;
const FACT_NAMES = ["name", "labels", "cpus", "memoryMi"] as const;
const PRINTABLE_TYPES = ["string", "int", "double", "bool", "dyn"];

/** None of these loops, binds a name or runs a regular expression, so an expression's length bounds its work. */
const FUNCTIONS = [
  ...["bool", "double", "int", "string", "has", "size", "hasValue", "orValue", "min", "max"],
  ...["contains", "startsWith", "endsWith", "indexOf", "lastIndexOf", "substring", "split", "trim"],
  ...["lowerAscii", "upperAscii"],
];

const MIXES_NUMBERS = /\bint(,| \S+) double\b|\bdouble(,| \S+) int\b/;

let environment: Environment | undefined;

function createEnvironment(): Environment {
  const created = new Environment({ enableOptionalTypes: true, limits: { maxDepth: LIMITS.nestingDepth } });
  for (const type of ["int", "double"]) {
    created.registerFunction(`min(${type}, ${type}): ${type}`, (a: number, b: number) => (a < b ? a : b));
    created.registerFunction(`max(${type}, ${type}): ${type}`, (a: number, b: number) => (a > b ? a : b));
  }
  return created.registerVariable({ name: "node", schema: FACTS });
}

const parseCel = (source: string) => (environment ??= createEnvironment()).parse(source);

function* termsOf(value: unknown): Generator<ASTNode> {
  if (Array.isArray(value)) for (const item of value) yield* termsOf(item);
  else if (typeof value === "object" && value !== null && "op" in value) {
    const term = value as ASTNode;
    yield term;
    yield* termsOf(term.args);
  }
}

function causeOf(error: unknown): string {
  return clip(firstLineOf(error), 200).replace(/\.?$/, ".");
}

/** Throws the cause alone. */
function checked(source: string) {
  if (source.length > LIMITS.expressionLength)
    throw new Error(`An expression has at most ${plural(LIMITS.expressionLength, "character")}`);
  const evaluate = parseCel(source);
  const terms = [...termsOf(evaluate.ast)];
  const called = terms.flatMap((term) => (term.op === "call" || term.op === "rcall" ? term.args[0] : []));
  const barred = called.find((name) => !FUNCTIONS.includes(name));
  if (barred !== undefined) throw new Error(`A template cannot call ${barred}()`);
  const { error, type = "dyn" } = evaluate.check();
  if (error && MIXES_NUMBERS.test(error.message))
    throw new Error(
      "Whole numbers and decimals do not mix. Write node.memoryMi * 5 / 100, or int(double(node.memoryMi) * 0.05)",
    );
  if (error) throw error;
  if (!PRINTABLE_TYPES.includes(type)) throw new Error(`It gives a ${type}, and not text, a number or a boolean`);

  const fields = terms.flatMap((term) => (term.op === "." && term.args[0].op === "id" ? term.args[1] : []));
  const readsWholeNode = terms.filter(({ op }) => op === "id").length > fields.length;
  return { evaluate, reads: FACT_NAMES.filter((name) => readsWholeNode || fields.includes(name)) };
}

function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  if (typeof value === "bigint" || typeof value === "boolean") return String(value);
  if (typeof value === "number" && Number.isFinite(value)) return String(value);
  throw new Error("It gives no text, finite number or boolean");
}

function compileExpression(source: string, place: string): Expression {
  try {
    const { evaluate, reads } = checked(source);
    return { reads, textFor: (node) => evaluateFor(node, evaluate, place) };
  } catch (cause) {
    throw badInput("bad-template", `${place}: ${causeOf(cause)}`, { cause });
  }
}

function evaluateFor(facts: NodeFacts, evaluate: (context: object) => unknown, place: string): string {
  const { name, labels, cpus, memoryMi } = facts;
  const node = { name, labels: new Map(Object.entries(labels)), cpus: BigInt(cpus), memoryMi: BigInt(memoryMi) };
  try {
    return textOf(evaluate({ node }));
  } catch (cause) {
    throw badInput("template-failed", `${place}: on ${name}: ${causeOf(cause)}`, { cause });
  }
}

export function compileTemplate(path: string, content: Uint8Array): Template {
  const bytes = Buffer.from(content);
  if (bytes.includes(0)) throw badInput("bad-template", `${path} is a template, so it must be UTF-8 text.`);
  const parts: (Buffer | Expression)[] = [];
  let [at, line] = [0, 1];
  const take = (end: number) => {
    const taken = bytes.subarray(at, end);
    line += taken.toString("latin1").split("\n").length - 1;
    at = end;
    return taken;
  };
  for (let open = bytes.indexOf(OPEN); open !== -1; open = bytes.indexOf(OPEN, at)) {
    parts.push(take(open));
    const place = `${path}:${line}`;
    const close = bytes.indexOf(CLOSE, open);
    if (close === -1) throw badInput("bad-template", `${place}: ${OPEN} is never closed by ${CLOSE}.`);
    if (parts.length > 2 * LIMITS.expressionsPerSide) throw tooManyExpressions();
    const source = take(close + CLOSE.length).toString();
    parts.push(compileExpression(source.slice(OPEN.length, -CLOSE.length), place));
  }
  parts.push(take(bytes.length));

  return {
    expressions: parts.flatMap((part) => ("textFor" in part ? part : [])),
    render: (node) => Buffer.concat(parts.map((part) => ("textFor" in part ? Buffer.from(part.textFor(node)) : part))),
  };
}

export function tooManyExpressions(): Error {
  return badInput(
    "bad-template",
    `A side's templates hold at most ${plural(LIMITS.expressionsPerSide, "expression")}.`,
  );
}
