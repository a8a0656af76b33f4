/** The most UTF-8 bytes that one UTF-16 code unit becomes. */
export const MAX_BYTES_PER_UNIT = 3;

const encoder = /* @__PURE__ */ new TextEncoder();

/** Writes text as UTF-8, a lone surrogate as U+FFFD, and returns the number of bytes. */
export function encodeInto(text: string, target: Uint8Array): number {
  return encoder.encodeInto(text, target).written;
}

/** A text file's bytes as UTF-8 with no byte order mark. */
export function withoutMark(bytes: Uint8Array): Uint8Array {
  const [first, second, third] = bytes;
  if (first === 0xef && second === 0xbb && third === 0xbf) return bytes.subarray(3);
  if (first === 0xff && second === 0xfe) return encoder.encode(new TextDecoder("utf-16le").decode(bytes));
  if (first === 0xfe && second === 0xff) return encoder.encode(new TextDecoder("utf-16be").decode(bytes));
  return bytes;
}
