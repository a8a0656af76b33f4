// Whether new pods would still find the cluster's DNS. A test pod can tell only where it has hashroll's image.
import { Resolver } from "node:dns/promises";
import { isIP } from "node:net";
import type { Forecast } from "../../forecast.js";
import { fieldIn, flagIn, type Launch } from "../launch.js";

function dnsOf(launch: Launch) {
  const inFiles = launch.settings.find(({ key }) => key === "clusterDNS")?.value;
  const listed = flagIn(launch, "clusterDNS")?.split(",") ?? [inFiles].flat();
  const servers = listed.filter((each): each is string => typeof each === "string" && isIP(each) > 0);
  return { servers, name: `kubernetes.default.svc.${fieldIn(launch, "clusterDomain") ?? ""}` };
}

async function answers({ servers, name }: ReturnType<typeof dnsOf>): Promise<boolean> {
  const resolver = new Resolver({ timeout: 2000, tries: 2 });
  resolver.setServers(servers);
  return Promise.any([resolver.resolve4(name), resolver.resolve6(name)]).then(
    () => true,
    () => false,
  );
}

/** Some networks do not let a host reach a Service, so only a name that resolves now can be missed. */
export async function foreseeDns(kubelet: Launch, next: Launch): Promise<Forecast> {
  const [before, after] = [dnsOf(kubelet), dnsOf(next)];
  if (JSON.stringify(before) === JSON.stringify(after) || before.servers.length === 0) return {};
  if (after.servers.length > 0 && (await answers(after))) return {};
  if (!(await answers(before)))
    return { unchecked: "The cluster's DNS was not checked: this machine cannot reach it." };
  const asked = after.servers.length > 0 ? `at ${after.servers.join(", ")}` : "with no clusterDNS";
  return { harm: `${after.name} does not resolve ${asked}, so new pods would find no Service by name.` };
}
