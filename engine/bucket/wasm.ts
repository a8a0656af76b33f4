/** Compiles embedded bytes synchronously, with nothing that a browser lacks. */
export function compile(base64: string): WebAssembly.Module {
  return new WebAssembly.Module(Uint8Array.from(atob(base64), (char) => char.charCodeAt(0)));
}

const PAGE_BYTES = 65_536;

/** Grows a memory to hold `bytes`. Views made earlier are detached. */
export function reserve(memory: WebAssembly.Memory, bytes: number): ArrayBuffer {
  memory.grow(Math.max(0, Math.ceil((bytes - memory.buffer.byteLength) / PAGE_BYTES)));
  return memory.buffer;
}
