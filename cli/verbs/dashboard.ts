import { badInput } from "../../engine/base/errors.js";
import { flagsFor } from "../dashboard/flags.js";
import { parsePort, serveDashboard } from "../dashboard/server.js";
import type { Invocation } from "../invocation.js";
import { bold, dim } from "../render/lines.js";
import { warning } from "../render/terminal.js";

export default async function (
  call: Invocation<{ port: string; host: string; allowHost?: string[]; allNamespaces?: boolean }>,
) {
  const { host, allowHost: allowHosts = [], allNamespaces = false } = call.flags;
  const port = parsePort(call.flags.port);
  // Node.js takes an empty address, as from an unset variable, to mean every interface.
  if (host.trim() === "") throw badInput("bad-address", "The address is empty.", { next: "rollout dashboard --help" });
  const target = await call.target();
  // A store that cannot be reached at all is better said here than on a page.
  await call.busy(`Reaching ${target.store.location}`, target.store.get(target.ref));

  const { url, isLoopback, closed } = await serveDashboard(target, {
    host,
    port,
    allowHosts,
    allNamespaces,
    flagsFor: (ref) => flagsFor(call.flags, ref),
    signal: call.signal,
  });
  if (!isLoopback) call.err.print([warning("There is no login: whoever can reach this port can read your config.")]);
  if (call.flags.json) call.out.json({ url }, { compact: true });
  else call.out.print([[`Showing ${target.store.location} at `, bold(url), dim(" (Ctrl-C to stop)")]]);
  await closed;
}
