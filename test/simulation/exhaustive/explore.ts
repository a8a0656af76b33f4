// Every sequence of actions from every state, breadth first. A world cannot be copied, so each path is played from its
// beginning. A path is followed no further if another of no greater length has led to the same state.
import { ACTIONS, STEPS_FORWARD } from "./actions.js";
import { Session } from "./session.js";
import { STATES } from "./states.js";

/** The name of a state, and then the steps taken from it: each an action, or "ACTION @N" if killed after its Nth write. */
export type Path = readonly string[];

const LIMIT_MS = 3_600_000;

class Player {
  readonly session: Session;
  readonly path: string[];

  constructor(start: string, trace?: (line: string) => void) {
    this.session = new Session(STATES[start].hasDrains ?? false, trace);
    this.path = [start];
  }

  /** Resolves with the state just after each of the action's writes. */
  async take(step: string): Promise<string[]> {
    const [action, killedAt] = step.split(" @");
    const states: string[] = [];
    this.path.push(step);
    await ACTIONS[action](this.session, () => states.push(this.session.state) === Number(killedAt));
    return states;
  }
}

/** Plays a path, and then `more`. An error names every step that was taken. */
export async function play([start, ...steps]: Path, more: (player: Player) => Promise<void>, trace?): Promise<void> {
  const player = new Player(start, trace);
  const { session } = player;
  const { world } = session;
  async function story() {
    for (const step of STATES[start].steps) await step(session);
    world.require(STATES[start].is(session), "setup", () => `this is not the state "${start}": ${session.state}`);
    for (const step of steps) await player.take(step);
    await more(player);
  }
  world.time.after(LIMIT_MS, () => world.fail(new Error("convergence: it never ended")));
  await world.tell(story()).catch((error) => {
    throw Object.assign(error, { path: player.path });
  });
}

export class Explorer {
  readonly counts = { states: 0, actions: 0, refusedOrIdle: 0, repeats: 0, kills: 0, plays: 0 };
  private readonly seen = new Set<string>();
  /** The states in which a command has been killed. */
  private readonly killedIn = new Set<string>();
  private found: Path[] = [];

  constructor(private readonly onFailure: (error) => void) {}

  /** With `parts`, it takes the last action from only its share of the states that the earlier ones lead to. */
  async explore(depth: number, { part = 1, parts = 1 } = {}): Promise<void> {
    for (const start of Object.keys(STATES)) await this.visit([start]);
    for (let level = 1; level <= depth; level++) {
      const paths = this.found.filter((_, index) => level < depth || index % parts === part - 1);
      this.found = [];
      for (const path of paths) await this.tryEveryAction(path);
    }
  }

  private async play(path: Path, more: (player: Player) => Promise<void>): Promise<void> {
    this.counts.plays++;
    await play(path, more).catch(this.onFailure);
  }

  private visit(path: Path): Promise<void> {
    return this.play(path, (player) => this.arrive(player, [...player.path]));
  }

  /** The first path to reach a state is kept, to go on from, and the fleet must come to rest from there. */
  private async arrive({ session }: Player, path: Path): Promise<void> {
    if (this.seen.has(session.state)) return;
    this.seen.add(session.state);
    this.counts.states++;
    await session.requireRest();
    // After an uninstall there is no record and no agent.
    if (session.record.current) this.found.push(path);
  }

  private async tryEveryAction(path: Path): Promise<void> {
    const untried = Object.keys(ACTIONS);
    const toVisit: Path[] = [];
    while (untried.length > 0) {
      const count = untried.length;
      // After an action that changes nothing, the same world serves for the next.
      await this.play(path, async (player) => {
        while (untried.length > 0 && !(await this.tryAction(player, untried.shift(), toVisit)))
          this.counts.refusedOrIdle++;
      });
      if (untried.length === count) return;
    }
    for (const each of toVisit) await this.visit(each);
  }

  /** Does it, and does it again. Adds to `toVisit` the paths that need a world of their own. False if it changed nothing. */
  private async tryAction(player: Player, action: string, toVisit: Path[]): Promise<boolean> {
    const { session } = player;
    const [before, path] = [session.state, [...player.path]];
    const afterEachWrite = await player.take(action);
    const once = session.state;
    this.counts.actions++;
    if (once === before && afterEachWrite.length === 0) return false;

    for (const [index, state] of afterEachWrite.entries()) {
      if (state === once || this.killedIn.has(state)) continue;
      this.killedIn.add(state);
      this.counts.kills++;
      toVisit.push([...path, `${action} @${index + 1}`]);
    }
    await player.take(action);
    this.counts.repeats++;
    const isSame = session.state === once;
    const detail = () => `${action} left ${once}, and a second time ${session.state}`;
    session.world.require(isSame || STEPS_FORWARD.includes(action), "twice", detail);
    if (!isSame && !this.seen.has(once)) toVisit.push([...path, action]);
    await this.arrive(player, isSame ? [...path, action] : [...player.path]);
    return true;
  }
}
