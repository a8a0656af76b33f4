import { describe } from "./arguments.js";
import { coreFor, sharedCore, type Core } from "./core.js";
import { encodeInto, MAX_BYTES_PER_UNIT } from "./utf8.js";

/** The keys of consecutive names, in the core's layout. An ordinary array, so the garbage collector frees it. */
export interface KeyBatch {
  readonly size: number;
  readonly keys: Uint32Array;
}

const LINE_FEED = 0x0a;
const WINDOW_BYTES = 64 * 1024;

function takeKeys(core: Core, size: number): KeyBatch {
  // Unlike slice, the constructor does not first fill the copy with zeros.
  return { size, keys: new Uint32Array(core.keys.subarray(0, Math.ceil(size / 4) * 8)) };
}

export function hashNames(names: readonly string[]): KeyBatch[] {
  const { batch, ends } = sharedCore();
  const batches: KeyBatch[] = [];
  for (let first = 0; first < names.length;) {
    // Encoding costs far more by the call than by the byte, so a batch is encoded as one string.
    let joined = "";
    let size = 0;
    let end = 0;
    for (const most = Math.min(batch, names.length - first); size < most && end < WINDOW_BYTES; size++) {
      const name = names[first + size];
      if (typeof name !== "string") {
        throw new TypeError(`names[${first + size}] must be a string, not ${describe(name)}.`);
      }
      joined += name;
      ends[size] = end += name.length;
    }
    const core = coreFor(end * MAX_BYTES_PER_UNIT);
    if (encodeInto(joined, core.text) === end) core.ends.set(ends);
    else encodeApart(names.slice(first, first + size), core);
    core.hashNames(size);
    batches.push(takeKeys(core, size));
    first += size;
  }
  return batches;
}

/** Beyond ASCII a name's length is not its length in bytes, and lone surrogates of two names could pair up. */
function encodeApart(names: readonly string[], core: Core): void {
  let end = 0;
  names.forEach((name, index) => {
    end += encodeInto(name, core.text.subarray(end));
    core.ends[index] = end;
  });
}

export function hashLines(bytes: Uint8Array): KeyBatch[] {
  const batches: KeyBatch[] = [];
  for (let start = 0, windowBytes = WINDOW_BYTES; start < bytes.length;) {
    const window = bytes.subarray(start, start + windowBytes);
    const core = coreFor(window.length + 1);
    core.text.set(window);
    let length = window.length;
    if (start + length === bytes.length) core.text[length++] = LINE_FEED;
    const size = core.hashLines(length);
    if (size > 0) batches.push(takeKeys(core, size));
    const used = core.linesEnd();
    start += used;
    // Nothing is used when one line fills the window.
    windowBytes = used === 0 ? windowBytes * 2 : WINDOW_BYTES;
  }
  return batches;
}
