// From what a person or a strategy asks for to the names that a record pins. Pure.
import { badInput, refused } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { listSome, plural, quote } from "../base/text.js";
import { pinOf, type Pin, type Pins } from "../record/pins.js";
import type { StrategySpec } from "../record/strategy-schema.js";
import { nameFromArgument, type FleetNode } from "./node.js";
import { parseSelector } from "./selector.js";

export interface PinOptions {
  /** Nodes to reach before every other, in this order. An item may hold several, separated by commas. */
  readonly first?: readonly string[] | undefined;
  /** Nodes to reach after every other, in a stage of their own. */
  readonly last?: readonly string[] | undefined;
}

export interface KnownFleet {
  /** Undefined where the fleet is not known. */
  readonly nodes: readonly FleetNode[] | undefined;
  /** False where the fleet is only whoever has reported, so that a name outside it may yet be right. */
  readonly isComplete: boolean;
}

type Selectors = Pick<StrategySpec, Pin>;

export function asksForPins(options: PinOptions, selectors: Selectors): boolean {
  return Boolean(options.first ?? options.last ?? selectors.first ?? selectors.last);
}

/** Throws on a selector that is not valid, so that a strategy is refused when it is stored and not at a later start. */
export function requirePinSelectors({ first = "", last = "" }: Selectors): void {
  parseSelector(first);
  parseSelector(last);
}

function namesIn(items: readonly string[] = []): string[] {
  const words = items.flatMap((item) => item.split(/[,\s]+/));
  const names = words.map(nameFromArgument).filter((name) => name !== "");
  const tooLong = names.find((name) => name.length > LIMITS.nodeNameLength);
  if (tooLong === undefined) return [...new Set(names)];
  const limit = plural(LIMITS.nodeNameLength, "character");
  throw badInput("bad-node-name", `${quote(tooLong)} cannot be pinned: a node's name has at most ${limit}.`);
}

function namesMatching(pin: Pin, selector: string, nodes: KnownFleet["nodes"]): string[] {
  const matches = parseSelector(selector);
  if (!nodes) {
    throw refused("no-fleet", `The strategy's ${pin} is the selector ${quote(selector)}, and the fleet is not known.`, {
      next: `Name the nodes with --fleet FILE, or pin them by name with --${pin}.`,
    });
  }
  const matching = nodes.filter(({ labels }) => matches(labels));
  return matching.map(({ name }) => name).sort();
}

/** Returns a warning where a name that is not in the fleet may yet be right. Otherwise such a name is refused. */
function checkNames(first: readonly string[], last: readonly string[], fleet: KnownFleet): string[] {
  const twice = first.filter((name) => last.includes(name));
  if (twice.length > 0) throw badInput("bad-pins", `${listSome(twice)} cannot go both first and last.`);
  const members = new Set(fleet.nodes?.map(({ name }) => name));
  const unknown = [...first, ...last].filter((name) => !members.has(name));
  if (unknown.length === 0) return [];
  if (!fleet.isComplete) return [`Pinned, but not known to be in the fleet: ${listSome(unknown)}.`];
  throw badInput("no-node", `The fleet has no node ${listSome(unknown)} to pin.`, {
    next: "Check the name, and the record's selector or group.",
  });
}

function requireFew(pin: Pin, names: readonly string[]): void {
  if (names.length <= LIMITS.pins) return;
  const why = `${plural(names.length, "node")} would go ${pin}, and at most ${LIMITS.pins} can: every node receives the list.`;
  throw badInput("too-many-pins", why, { next: "Name fewer nodes, or narrow the selector." });
}

/**
 * Pins that took up the whole fleet would leave one bucket for every node that joins, and those would move together.
 * So the last of `first` is left unpinned, which keeps its place, or else the fleet counts as one node larger.
 */
export function pinsFor(first: Pins["first"], last: Pins["last"], nodes: KnownFleet["nodes"]): Pins | undefined {
  const pinned = first.length + last.length;
  if (pinned === 0) return undefined;
  if (!nodes || pinned < nodes.length) return { first, last, fleetSize: nodes?.length };
  const isWholeFleet = pinned === nodes.length && nodes.every(({ name }) => pinOf(name, { first, last }));
  if (isWholeFleet && first.length > 1) return { first: first.slice(0, -1), last, fleetSize: pinned };
  return { first, last, fleetSize: pinned + 1 };
}

/**
 * Names replace the strategy's selector for their end, and a node that is named is in no selector's list. A node that
 * both selectors match goes last, which is the safer of the two.
 */
export function resolvePins(
  options: PinOptions,
  selectors: Selectors,
  fleet: KnownFleet,
): { pins: Pins | undefined; warnings: string[] } {
  const named = { first: namesIn(options.first), last: namesIn(options.last) };
  const warnings = checkNames(named.first, named.last, fleet);
  const listFor = (pin: Pin, taken: readonly string[]) => {
    const selector = selectors[pin]?.trim() ?? "";
    if (options[pin] !== undefined || selector === "") return named[pin];
    const matching = namesMatching(pin, selector, fleet.nodes);
    if (matching.length === 0)
      warnings.push(`The strategy's ${pin}, ${quote(selector)}, matches no node of the fleet.`);
    return matching.filter((name) => !taken.includes(name));
  };
  const last = listFor("last", named.first);
  requireFew("last", last);
  const first = listFor("first", last);
  requireFew("first", first);
  return { pins: pinsFor(first, last, fleet.nodes), warnings };
}
