import { resolve } from "node:path";
import { shellWord } from "../../engine/format.js";
import { DEFAULT_RECORD, type Ref } from "../../engine/index.js";
import type { GlobalFlags } from "../input/invocation.js";

/** The flags that reach a record from another terminal, which may be in another directory. */
export function flagsFor({ dir, kubeconfig, context, fleet }: GlobalFlags, { name, namespace }: Ref): string {
  const flags = {
    name,
    namespace: namespace === DEFAULT_RECORD.namespace ? undefined : namespace,
    dir: dir && resolve(dir),
    kubeconfig: kubeconfig && resolve(kubeconfig),
    context,
    fleet: fleet === "-" ? undefined : fleet && resolve(fleet),
  };
  return Object.entries(flags)
    .flatMap(([flag, value]) => (value ? `--${flag} ${shellWord(value)}` : []))
    .join(" ");
}
