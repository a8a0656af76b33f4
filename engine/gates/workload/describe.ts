// Symptoms in words.
import { listSome, plural } from "../../base/text.js";
import type { Symptom } from "./symptoms.js";

const NODES_DESCRIBED = 2;

function amount(resource: string, value: number): string {
  const inBytes = /^(memory|ephemeral-storage|hugepages-)/.test(resource);
  return inBytes ? `${Math.round(value / 2 ** 20)}Mi` : String(Number(value.toFixed(3)));
}

/** What happened. For a symptom of a pod, the words that follow "3 pods". */
function phraseOf(symptom: Symptom): string {
  switch (symptom.kind) {
    case "condition":
      return `${symptom.type} turned bad`;
    case "overfull":
    case "shrank": {
      const [has, needs] = [symptom.has, symptom.needs].map((value) => amount(symptom.resource, value));
      const against = symptom.kind === "overfull" ? "its pods hold" : "the candidate does not set it, and it was";
      return `allocatable ${symptom.resource} fell to ${has ?? ""}, but ${against} ${needs ?? ""}`;
    }
    case "displaced":
    case "lost":
      return `failed as ${symptom.pod.reason ?? "rejected"} since its kubelet restarted`;
    case "restarting":
      return "kept restarting";
    case "unready":
      return "stopped being Ready";
    case "not-started":
      return symptom.pod.state === "starting"
        ? `did not start, in ${symptom.pod.reason ?? "Pending"}`
        : "never became Ready";
  }
}

function describeNode(node: string, symptoms: readonly Symptom[]): string {
  const parts = [...new Set(symptoms.map(phraseOf))].map((phrase) => {
    const pods = symptoms.flatMap((each) => ("pod" in each && phraseOf(each) === phrase ? each.pod.name : []));
    return pods.length > 0 ? `${plural(pods.length, "pod")} ${phrase} (${listSome(pods)})` : phrase;
  });
  return `${node}: ${parts.join("; ")}.`;
}

export function nodesOf(symptoms: readonly Symptom[]): string[] {
  return [...new Set(symptoms.map(({ node }) => node))];
}

/** "n1: 5 pods failed as OutOfpods since its kubelet restarted (shop/web-1, shop/web-2, shop/web-3 and 2 more)." */
export function describeSymptoms(symptoms: readonly Symptom[]): string {
  const nodes = nodesOf(symptoms);
  const on = (node: string) => symptoms.filter((symptom) => symptom.node === node);
  const sentences = nodes.slice(0, NODES_DESCRIBED).map((node) => describeNode(node, on(node)));
  const others = nodes.slice(NODES_DESCRIBED);
  return [...sentences, ...(others.length > 0 ? [`Also on ${listSome(others)}.`] : [])].join(" ");
}
