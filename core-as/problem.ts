// The salt search's input, as engine/bucket/search.ts writes it. Fields are in memory order.

@unmanaged
export class Stage {
  /** For a count stage, the cutoff that is expected to take that many. */
  cutoff: u32;
  /** 0 for a percentage stage. */
  nodes: u32;
  /** The cutoff under the salt being scored. The search writes it. */
  reached: u32;
}

/** What one group should have on the new side at one stage. */
@unmanaged
export class Goal {
  target: f64;
  tolerance: f64;
}

@unmanaged
export class Group {
  keys: usize;
  size: u32;
  /** A Goal for each stage. */
  goals: usize;
}

@unmanaged
export class Problem {
  stages: usize;
  stageCount: u32;
  groups: usize;
  groupCount: u32;
  fleet: Group;
  controlPlane: Group;
  /** Control-plane nodes that may enter in the first stage, and in any one stage, at no penalty. */
  allowedFirst: u32;
  allowedTogether: u32;
  points: usize;

  stage(index: u32): Stage {
    return changetype<Stage>(this.stages + index * offsetof<Stage>());
  }

  group(index: u32): Group {
    return changetype<Group>(load<usize>(this.groups + (index << 2)));
  }
}

export function goalOf(group: Group, stage: u32): Goal {
  return changetype<Goal>(group.goals + stage * offsetof<Goal>());
}
