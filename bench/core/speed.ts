import { bucket, Fleet } from "../../engine/bucket/index.js";
import { measure, type Entry, type Job } from "./measure.js";
import { asLines, cloudNames, type Style } from "./names.js";
import { peerJobs, QUARTER } from "./peers.js";
import { plainCount, plainKeys } from "./plain.js";
import { figure, printTable, verdict } from "../table.js";

const NODES = 1_000_000;
const ROUNDS = 11;
const percent = 25;

interface Row extends Entry {
  readonly label: string;
  /** Times the speed of the fastest peer. */
  readonly target?: number;
}

const row = (label: string, job: Job, more: Partial<Row> = {}): Row => ({ label, job, nodes: NODES, ...more });

/** A fast wrong answer is no result. */
function checkAgreement(jobs: readonly Job[]): void {
  const counts = jobs.map((job) => job(7)).map((result) => (typeof result === "number" ? result : result.count));
  if (new Set(counts).size > 1) throw new Error(`Implementations of one hash disagree: ${counts.join(", ")}.`);
}

export function againstPeers(): void {
  const names = cloudNames(NODES);
  const lines = asLines(names);
  const fleet = Fleet.from(names);
  const keys = plainKeys(names);
  const sides = new Uint8Array(NODES);
  const oneByOne = (salt: number) => {
    let count = 0;
    for (const name of names) count += Number(bucket(name, salt) < 250_000);
    return count;
  };

  const peers = Object.entries(peerJobs(names, lines)).map(([label, job]) => row(label, job));
  const counting = [
    row("**`bucket()`**, a call for each name", oneByOne, { target: 1 }),
    row("**`Fleet.from`** and `count`", (salt) => Fleet.from(names).count({ salt, percent }), { target: 3, passes: 3 }),
    row("**`Fleet.fromBytes`** and `count`", (salt) => Fleet.fromBytes(lines).count({ salt, percent }), {
      passes: 5,
    }),
    row("hashed fleet, plain JS count", (salt) => plainCount(keys, salt, QUARTER), { passes: 25 }),
    row("hashed fleet, **`count`**", (salt) => fleet.count({ salt, percent }), { target: 200, passes: 120 }),
  ];
  const listing = [
    row("hashed fleet, **`select`**", (salt) => fleet.select({ salt, percent }).length, { target: 120, passes: 60 }),
    row("the same, into an earlier result", (salt) => fleet.select({ salt, percent }, sides).length, { passes: 60 }),
    row("hashed fleet, **`buckets`**", (salt) => fleet.buckets(salt).length, { passes: 20 }),
  ];
  checkAgreement(counting.map(({ job }) => job));

  const times = measure([...peers, ...counting, ...listing], ROUNDS);
  const fastestPeer = Math.min(...peers.map((peer) => times.get(peer) ?? NaN));
  printTable(
    "Against other libraries",
    ["One million names", "ns a node", "Against the fastest peer", "Target"],
    Array.from(times, ([{ label, target }, ns]) => [
      label,
      figure(ns),
      `${figure(fastestPeer / ns)}x`,
      target ? verdict(`${target}x`, fastestPeer / ns >= target) : "",
    ]),
  );
}

export function againstNative(nativeJob: (lines: Uint8Array) => Job): void {
  // Names of one length favour native code, whose branches then all predict.
  const fleets: [label: string, styles: Style[], most?: number][] = [
    ["EKS, GKE and AKS, mixed", ["eks", "gke", "aks"], 1],
    ["EKS alone", ["eks"]],
    ["AKS alone (one length)", ["aks"], 1.15],
  ];
  const rows = fleets.map(([label, styles, most]) => {
    const lines = asLines(cloudNames(NODES, styles));
    const pair = [
      row("ours", (salt) => Fleet.fromBytes(lines).count({ salt, percent })),
      row("native", nativeJob(lines)),
    ];
    checkAgreement(pair.map(({ job }) => job));
    const [ours = NaN, native = NaN] = measure(pair, ROUNDS * 2).values();
    const target = most === undefined ? "" : verdict(`${most}x`, ours / native <= most);
    return [label, figure(ours), figure(native), `${figure(ours / native)}x`, target];
  });
  printTable(
    "Against native code",
    ["From bytes, ns a node", "hashroll", "Reference xxHash", "Time taken", "Target"],
    rows,
  );
}
