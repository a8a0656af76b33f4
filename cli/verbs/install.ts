import { PLACEHOLDER_IMAGE, type InstallOptions } from "../../engine/install/layout.js";
import { install } from "../../engine/install/manifests.js";
import { formatManifests } from "../../engine/install/object.js";
import type { Invocation } from "../invocation.js";
import { warning } from "../render/terminal.js";

export default function (
  call: Invocation<InstallOptions & Partial<Record<"record" | "private" | "allowField", string[]>>>,
): undefined {
  const { flags } = call;
  const items = install({
    ...flags,
    records: flags.record,
    privateGroups: flags.private,
    allowFields: flags.allowField,
  });
  if (flags.image === undefined && items.some(({ apiVersion }) => apiVersion === "apps/v1"))
    call.err.print([
      warning(`The pods name the image ${PLACEHOLDER_IMAGE}. Build the Dockerfile, push it, and pass --image.`),
    ]);
  call.show({ apiVersion: "v1", kind: "List", items }, () => formatManifests(items).trimEnd().split("\n"));
}
