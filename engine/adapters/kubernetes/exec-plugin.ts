// Runs a kubeconfig's credential plugin as kubectl does.
import { spawn, type ChildProcess } from "node:child_process";
import { Socket } from "node:net";
import { isatty } from "node:tty";
import * as v from "valibot";
import { formatDuration } from "../../base/duration.js";
import { hasCode, messageOf } from "../../base/errors.js";
import { readJson } from "../../base/json.js";
import { LIMITS } from "../../base/limits.js";
import { oneLine, quote } from "../../base/text.js";
import type { ClusterEntry, ExecEntry } from "./kubeconfig-file.js";

/** What a plugin or an auth provider gave. */
export interface Login {
  readonly token?: string | undefined;
  readonly headers?: Readonly<Record<string, string>>;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  /** Infinity if it is good until a server refuses it. */
  readonly expiresMs: number;
}

/** Time for any login through a browser. At a terminal there is no limit, since a person can interrupt. */
const UNATTENDED_MS = 900_000;
/** How long to read on after a plugin has exited, if a child of it keeps its output open. */
const LINGER_MS = 1_000;
const QUOTED_CHARACTERS = 400;

const text = v.nullish(v.string(), "");
const ExecCredential = v.object({
  status: v.object({ token: text, clientCertificateData: text, clientKeyData: text, expirationTimestamp: text }),
});

/** An error's message is a sentence, and never quotes the plugin's standard output. */
export async function runPlugin(exec: ExecEntry, cluster: ClusterEntry, ca: Buffer | undefined): Promise<Login> {
  const failure = (what: string) => new Error(`the exec plugin ${quote(exec.command)} ${what}`);
  const interactive = exec.interactiveMode !== "Never" && isatty(0);
  if (exec.interactiveMode === "Always" && !interactive)
    throw failure("has interactiveMode Always, and standard input is not a terminal.");

  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(cluster, ca) : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries(exec.env.map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: "ExecCredential", apiVersion: exec.apiVersion, spec }),
  };
  const child = spawn(exec.command, exec.args, {
    env,
    stdio: [interactive ? "inherit" : "ignore", "pipe", isatty(2) ? "inherit" : "pipe"],
  });
  const { stdout, problem } = await outcomeOf(child, interactive);
  if (problem !== undefined) throw failure(problem);

  const status = readJson(ExecCredential, stdout).value?.status;
  if (!status) throw failure("did not print an ExecCredential.");
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = status;
  if (!token && !(cert && key)) throw failure("gave neither a token nor a certificate with its key.");
  const expiresMs = expirationTimestamp ? Date.parse(expirationTimestamp) : Infinity;
  if (Number.isNaN(expiresMs)) throw failure("gave an expirationTimestamp that is not a time.");
  return { token: token || undefined, ...(cert && { cert, key }), expiresMs };
}

function clusterInfo(cluster: ClusterEntry, ca: Buffer | undefined): object {
  const { extensions, "certificate-authority": _file, ...fields } = cluster;
  const config = extensions.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension;
  const info = { ...fields, "certificate-authority-data": ca?.toString("base64"), config };
  return Object.fromEntries(Object.entries(info).filter(([, value]) => value));
}

/** Shows the plugin's standard error as it comes, since that is where it says how to log in. */
function outcomeOf(child: ChildProcess, interactive: boolean): Promise<{ stdout: string; problem?: string }> {
  const pipes = [child.stdout, child.stderr].filter((pipe) => pipe instanceof Socket);
  // A request that waits for the plugin keeps the process alive. Once that gives up, nothing should.
  for (const handle of [child, ...pipes]) handle.unref();

  return new Promise((resolve) => {
    let stdout = "";
    let lastWords = "";
    let timer: NodeJS.Timeout | undefined;
    const end = (problem?: string) => {
      clearTimeout(timer);
      child.kill("SIGKILL");
      resolve({ stdout, problem });
    };
    const ended = () => {
      const said = oneLine(lastWords).trim();
      end(child.exitCode === 0 ? undefined : `failed${said ? `: ${said}` : "."}`);
    };
    if (!interactive)
      timer = setTimeout(end, UNATTENDED_MS, `did not end in ${formatDuration(UNATTENDED_MS)}.`).unref();

    child.stdout?.setEncoding("utf8").on("data", (chunk: string) => {
      stdout += chunk;
      if (stdout.length <= LIMITS.documentBytes) return;
      child.stdout?.destroy();
      end(`printed more than ${LIMITS.documentBytes} bytes.`);
    });
    child.stderr?.setEncoding("utf8").on("data", (chunk: string) => {
      process.stderr.write(chunk);
      lastWords = (lastWords + chunk).slice(-QUOTED_CHARACTERS);
    });
    child.on("error", (error) => end(hasCode(error, "ENOENT") ? "is not installed." : `failed: ${messageOf(error)}`));
    child.on("close", ended);
    child.on("exit", () => {
      clearTimeout(timer);
      timer = setTimeout(ended, LINGER_MS).unref();
    });
  });
}
