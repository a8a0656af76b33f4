import { formatManifests } from "../../engine/format.js";
import { install, PLACEHOLDER_IMAGE } from "../../engine/index.js";
import { INSTALL } from "../flags/sets.js";
import type { Invocation } from "../input/invocation.js";
import { warning } from "../render/terminal.js";

export function installVerb(call: Invocation): undefined {
  const { name, namespace } = call.connection;
  const request = { name, namespace, ...call.read(INSTALL) };
  const items = install(request);
  if (request.image === undefined && items.some(({ apiVersion }) => apiVersion === "apps/v1")) {
    const advice = "Build it with npm run image, push it, and pass --image.";
    call.err.print([warning(`The pods name the image ${PLACEHOLDER_IMAGE}. ${advice}`)]);
  }
  call.show({ apiVersion: "v1", kind: "List", items }, () => formatManifests(items).trimEnd().split("\n"));
}
