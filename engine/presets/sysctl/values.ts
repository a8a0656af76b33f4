// Values as the kernel means them. It prints what it has stored, which is often not the text that it was given.
import { quote } from "../../base/text.js";

/** These take a set of numbers, such as `1,4-6`. */
const TAKES_RANGES = /\.(ip_local_reserved_ports|watchdog_cpumask|icmp\.ratemask)$/;
/** These take text or a mask, which may be empty or look like a mistyped number. */
const TAKES_TEXT =
  /^kernel\.(core_pattern|domainname|hostname|hotplug|modprobe|poweroff_cmd|printk_devkmsg|seccomp\..*)$|(bitmap|_mask|_key|_secret|sys_info)$/;
/** Stored in clock ticks, in pages or as a power of two. */
const ROUNDED_UP = /(_ms|ratelimit|retrans_time|_delay|locktime|pipe-max-size|nf_conntrack_buckets)$/;
const LARGEST_ROUNDING = 4096;
const INTEGER = /^(-?)(?:0x([\da-f]+)|0([0-7]*)|([1-9]\d*))$/i;

/** The kernel prints a list with tabs. */
export const normalizeValue = (text: string) => text.trim().replace(/\s+/g, " ");

/** As C writes one: in decimal, in hexadecimal after 0x, or in octal after 0. */
export function integerOf(word: string): bigint | undefined {
  const [found, minus, hexadecimal, octal, decimal] = INTEGER.exec(word) ?? [];
  if (found === undefined) return undefined;
  const size = BigInt(decimal ?? (hexadecimal === undefined ? `0o0${octal ?? ""}` : `0x${hexadecimal}`));
  return minus ? -size : size;
}

/** Sorted, with those that touch made one. */
export function rangesOf(value: string): [first: number, last: number][] {
  const ranges: [number, number][] = [];
  const written = (value.match(/[^, ]+/g) ?? []).map((range) => range.split("-").map(Number));
  for (const [first = NaN, last = first] of written.sort(([a = 0], [b = 0]) => a - b)) {
    const previous = ranges.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else ranges.push([first, last]);
  }
  return ranges;
}

/** Whether writing this would leave the setting as it is. */
export function isSameValue(key: string, written: string, running: string | undefined): boolean {
  if (running === undefined || written === running) return written === running;
  if (TAKES_RANGES.test(key)) return JSON.stringify(rangesOf(written)) === JSON.stringify(rangesOf(running));
  if (/(bitmap|_mask)$/.test(key)) return maskOf(written) === maskOf(running);
  if (key.endsWith("allowed_congestion_control")) return sortedWords(written) === sortedWords(running);
  // A list that is cut short, as in `kernel.printk = 3`, sets only its first numbers.
  const stored = running.split(" ").map(integerOf);
  return written.split(" ").every((word, index) => (integerOf(word) ?? NaN) === stored[index]);
}

const maskOf = (value: string) => value.replaceAll(",", "").replace(/^0+/, "").toLowerCase();
const sortedWords = (value: string) => value.split(" ").sort().join(" ");

/** Whether the kernel has this value, as nearly as it can store it. */
export function tookEffect(key: string, written: string, running: string | undefined): boolean {
  if (isSameValue(key, written, running)) return true;
  const [wanted, stored] = [Number(integerOf(written)), Number(running)];
  return ROUNDED_UP.test(key) && wanted > 0 && stored > wanted && stored <= Math.max(2 * wanted, LARGEST_ROUNDING);
}

/** Why no kernel would take a value as it is meant. Words that no list of ours knows are left to the node's kernel. */
export function valueProblem(key: string, value: string): string | undefined {
  if (/^(["']).*\1$/.test(value)) return `${key} has quotes, which the kernel would get too. Take them off.`;
  if (TAKES_RANGES.test(key)) {
    const isList = /^(\d+(-\d+)?(,\d+(-\d+)?)*)?$/.test(value);
    return isList ? undefined : `${key} must be a list such as 8080,9000-9100, not ${quote(value)}.`;
  }
  if (TAKES_TEXT.test(key)) return undefined;
  if (value === "") return `${key} has no value.`;
  if (/^(true|false|yes|no|on|off)$/i.test(value))
    return `${key} must be a number such as 1 or 0, not ${quote(value)}.`;
  const isMistyped = /^[-+]?\d/.test(value) && value.split(" ").some((word) => integerOf(word) === undefined);
  return isMistyped ? `${key} must be in whole numbers, with no comma or unit, not ${quote(value)}.` : undefined;
}
