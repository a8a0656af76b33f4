/** A repeatable stream of 32-bit integers. */
function randomStream(seed: number): () => number {
  return () => {
    seed ^= seed << 13;
    seed ^= seed >>> 17;
    seed ^= seed << 5;
    return seed >>> 0;
  };
}

const PAGE = 500;
const POOLS = ["default", "highmem", "gpu", "batch-spot"];

/** Each provider's way to name a node, from its index, which makes it unique, and some noise. */
const STYLES = {
  eks: (index: number) => {
    const address = Math.imul(index, 0x9e3779) & 0xffffff;
    return `ip-10-${address >>> 16}-${(address >>> 8) & 255}-${address & 255}.us-west-2.compute.internal`;
  },
  gke: (index: number, noise: number) =>
    `gke-prod-${POOLS[noise % 4] ?? ""}-${(0x5d3a91c7 + (index >>> 20)).toString(16)}-${(index & 0xfffff).toString(36).padStart(4, "0")}`,
  aks: (index: number, noise: number) => `aks-nodepool${noise % 4}-31874209-vmss${index.toString(36).padStart(6, "0")}`,
};

export type Style = keyof typeof STYLES;

/** Names in these styles, mixed at random. They pass through JSON, so they are flat strings, as a client's would be. */
export function cloudNames(count: number, styles: readonly Style[] = ["eks", "gke", "aks"]): string[] {
  const random = randomStream(2024);
  const nameOf = (index: number) => STYLES[styles[random() % styles.length] ?? "eks"](index, random());
  const names: string[] = [];
  while (names.length < count) {
    const page = Array.from({ length: Math.min(PAGE, count - names.length) }, (_, at) => nameOf(names.length + at));
    names.push(...(JSON.parse(JSON.stringify(page)) as string[]));
  }
  return names;
}

export function asLines(names: readonly string[]): Uint8Array {
  return new TextEncoder().encode(`${names.join("\n")}\n`);
}
