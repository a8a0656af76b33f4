// One change across the services of several roots. An agent with only a target is the simplest case of it.
import { LIMITS } from "../base/limits.js";
import { inRoot, pathsInRoot, rootsOf, TARGET } from "../layout/node-files.js";
import type { Change, Problem, Service } from "../presets/service.js";
import { mostDisruptive, type Disruption } from "../record/disruption.js";
import type { Files } from "../record/files.js";
import type { FilePlan } from "./resolve.js";
import type { Workspace } from "./workspace.js";

/** A directory that the agent writes to, and the program that reads it. */
export interface Root {
  readonly directory: string;
  readonly service: Service;
}

const named = (root: string, problem: Problem) => (problem && root !== TARGET ? `${root}: ${problem}` : problem);

export class Roots {
  constructor(
    private readonly roots: ReadonlyMap<string, Root>,
    private readonly workspace: Workspace,
  ) {}

  /** One root's part of the plan, with paths as that root has them. */
  changeOf(plan: FilePlan, root: string): Change {
    const { side, revision, disruption, needsValidation } = plan;
    const changed = pathsInRoot(root, plan.changed);
    const replacementsIn = (name: string) =>
      new Map([...inRoot(name, plan.replacements)].map(([path, file]) => [path, file?.bytes]));
    const roots = new Map(
      [...this.roots].map(([name, { directory }]) => [name, { directory, replacements: replacementsIn(name) }]),
    );
    const isStaged = needsValidation && changed.length > 0;
    const stagedDir = isStaged ? this.workspace.stagedDir(root) : this.workspace.directoryOf(root);
    const [files, leaving] = [inRoot(root, plan.files), inRoot(root, plan.leaving)];
    const replacements = replacementsIn(root);
    return { side, revision, files, leaving, changed, replacements, roots, stagedDir, disruption };
  }

  /** Whether changing these files disturbs any service. */
  disrupts(changed: readonly string[]): boolean {
    return rootsOf(changed).some((root) => this.serviceOf(root).disrupts?.(pathsInRoot(root, changed)) ?? true);
  }

  /** The most that any service says its part of the change takes. */
  disruptionOf(plan: FilePlan, leaving: Files): Disruption {
    const ofRoot = (root: string) =>
      this.serviceOf(root).disruption?.(this.changeOf(plan, root), inRoot(root, leaving));
    return mostDisruptive(changedRoots(plan).flatMap((root) => ofRoot(root) ?? []));
  }

  validate(plan: FilePlan, signal: AbortSignal): Promise<Problem> {
    return this.firstProblem(changedRoots(plan), async (service, root) => {
      await this.workspace.stage(root, inRoot(root, plan.files));
      return service.validate?.(this.changeOf(plan, root), signal);
    });
  }

  /** A candidate restarts nothing more once one service has refused it. On the way back, every service gets its turn. */
  async reload(plan: FilePlan, signal: AbortSignal): Promise<Problem> {
    let first: Problem;
    for (const root of changedRoots(plan)) {
      const problem = await this.serviceOf(root).reload?.(this.changeOf(plan, root), signal);
      first ??= named(root, problem);
      if (signal.aborted || (first !== undefined && plan.side === "new")) break;
    }
    return first;
  }

  /** A change to one service can break another, so all are asked. The target is last, since it mostly needs the rest. */
  probe(signal: AbortSignal): Promise<Problem> {
    const order = [...[...this.roots.keys()].filter((root) => root !== TARGET), TARGET];
    return this.firstProblem(order, (service) => service.probe?.(signal));
  }

  verify(plan: FilePlan, signal: AbortSignal): Promise<Problem> {
    const inPlay = [TARGET, ...rootsOf([...plan.files.keys(), ...plan.changed])];
    const order = plan.roots.filter((root) => inPlay.includes(root));
    return this.firstProblem(order, (service, root) => service.verify?.(this.changeOf(plan, root), signal));
  }

  /** What could not be checked of this revision before it went live. */
  unchecked(revision: string): string | undefined {
    const notes = [...this.roots].map(([root, { service }]) => named(root, service.unchecked?.(revision)));
    return notes.find((note) => note !== undefined);
  }

  /** For the report. A value that finds no room needs its flag, as any other does. */
  riskyValues(): string | undefined {
    const all = [...this.roots.values()].flatMap(({ service }) => [...(service.riskyValues?.() ?? [])]);
    return all.join(" ").slice(0, LIMITS.reportOwnLength) || undefined;
  }

  private serviceOf(root: string): Service {
    return this.roots.get(root)?.service ?? {};
  }

  private async firstProblem(
    order: readonly string[],
    ask: (service: Service, root: string) => Promise<Problem> | undefined,
  ): Promise<Problem> {
    for (const root of order) {
      const problem = await ask(this.serviceOf(root), root);
      if (problem !== undefined) return named(root, problem);
    }
    return undefined;
  }
}

function changedRoots({ roots, changed }: FilePlan): string[] {
  return roots.filter((root) => rootsOf(changed).includes(root));
}
