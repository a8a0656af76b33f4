// What can be told of containerd's files with no containerd at hand.
import { hasCode, messageOf } from "../../base/errors.js";
import type { Files } from "../../record/files.js";
import type { Finding } from "../finding.js";
import { conflictsIn } from "./conflicts.js";
import { registryRemarks } from "./hosts.js";
import { containerdSettings, isConfigFile, isRegistryFile, leavesOf, MAIN_FILE } from "./settings.js";
import { parseToml, valuesOf } from "./settings.js";

const CRI = "plugins.io.containerd.grpc.v1.cri.";
/** All that version 3 left under the name above. */
const STREAMING = /^(disable_tcp_service|stream_|enable_tls_streaming|x509_key_pair_streaming)/;

function versionProblem(path: string, bytes: Uint8Array): string | undefined {
  const table = parseToml(bytes);
  const keys = leavesOf(table).map(([key]) => key);
  const version = Number(table.version ?? 1);
  if (path === MAIN_FILE && version < 2 && keys.some((key) => key.startsWith("plugins.io.containerd.")))
    return "With no version = 2 (or later) at the top, containerd ignores these plugins' settings.";
  const moved = keys.find((key) => key.startsWith(CRI) && !STREAMING.test(key.slice(CRI.length)));
  if (version < 3 || moved === undefined) return undefined;
  return `With version = ${version}, containerd ignores ${moved}, which is a name of version 2. Keep version = 2, or convert the file with containerd config migrate.`;
}

/** Each file by itself. */
export function fileFindings(files: Files): Finding[] {
  return [...files].flatMap(([file, bytes]): Finding[] => {
    try {
      if (isRegistryFile(file)) return registryRemarks(file, bytes).map((remark) => ({ ...remark, file }));
      const message = isConfigFile(file) ? versionProblem(file, bytes) : undefined;
      return message === undefined ? [] : [{ severity: "error", code: "not-read", file, message }];
    } catch (cause) {
      if (!hasCode(cause, "unparsable")) throw cause;
      return [{ severity: "error", code: "unparsable", file, message: messageOf(cause) }];
    }
  });
}

/** The files merged. Where a node has more of its config than the side does, that node decides an open conflict. */
export function conflictFindings(files: Files): Finding[] {
  const settings = containerdSettings(files);
  const isWhole = files.has(MAIN_FILE) && (settings.get("imports")?.value ?? "[]") === "[]";
  return conflictsIn(valuesOf(settings)).map(({ key, message, isOpen }) => {
    const at = { code: "conflict", file: settings.get(key)?.file ?? MAIN_FILE, key };
    return isOpen && !isWhole
      ? { ...at, severity: "warning", message: `${message} A node whose own files lack it too will refuse this.` }
      : { ...at, severity: "error", message };
  });
}
