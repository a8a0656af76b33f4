// The flags of the verbs that move a record or look at one.
import { repeated, required, text, textOr, toggle } from "./flag.js";
import { FLEET } from "./shared.js";

export const CANDIDATE = {
  salt: text("--salt <n>", "default: the best of many for this fleet"),
  replace: toggle("--replace", "take another candidate off its nodes first, or seal an edited record again"),
  now: toggle("--now", "with --replace: in one write, not in slices"),
  reapply: toggle("--reapply", "allow a candidate equal to the old side, so that holding nodes rejoin"),
  auto: toggle("--auto", "have the controller drive it"),
  byReference: toggle("--by-reference", "keep each side in a ConfigMap of its own; stays in the record"),
};
/** Never read: it sets `byReference` to false. */
export const NOT_BY_REFERENCE = {
  notByReference: toggle("--no-by-reference", "bring both sides back into the record"),
};
export const SAVE_STRATEGY = {
  saveStrategy: toggle("--save-strategy", "make this the strategy that later candidates begin with"),
};

export const ADVANCE = {
  to: text("--to <share>", "25, 25% or 3nodes (default: the next stage)"),
  wait: toggle("--wait", "return when the stage has settled; roll back if it fails"),
  force: toggle("--force", "go on over failed nodes, a pause or a closed window"),
  now: toggle("--now", "in one write, although the strategy sets maxInFlight"),
};

export const ROLLBACK = {
  to: text("--to <share>", "5, 5% or 3nodes; the rollout is left paused there"),
  paced: toggle("--paced", "in slices, as a control plane needs").conflicts("now"),
  now: toggle("--now", "in one write, although the strategy asks for slices"),
  reason: text("--reason <text>", "for the history"),
};

export const INIT = { force: toggle("--force", "although waiting agents would all take the files at once") };
export const PAUSE = { reason: text("--reason <text>", "for the history") };
export const PROMOTE = { force: toggle("--force", "go on over failed nodes or a pause") };
export const UNDO = { revision: text("--revision <revision>", "from history (default: the previous old side)") };
export const STATUS = { watch: toggle("-w, --watch", "keep it up to date") };
export const PLAN = { to: text("--to <share>", "25, 25% or 3nodes") };
export const LIST = { allNamespaces: toggle("-A, --all-namespaces", "in every namespace") };

export const BUCKETS = {
  fleet: required("--fleet <file>", FLEET.fleet.description),
  salt: required("--salt <n>", "0 to 4294967295"),
};

const port = textOr("8470", "--port <n>", "of the page; 0 takes any free one");

export const DASHBOARD = {
  port,
  host: textOr("127.0.0.1", "--host <address>", "to listen on; the page has no login"),
  allowHosts: repeated("--allow-host <name>", "another name by which browsers may ask for the page"),
  allNamespaces: toggle("-A, --all-namespaces", "show the records of every namespace"),
};

export const DEMO = { dashboard: toggle("--dashboard", "a longer tour, to watch in a browser"), port };
