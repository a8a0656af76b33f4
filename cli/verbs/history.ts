import { listSome } from "../../engine/base/text.js";
import { history } from "../../engine/operations/inspect.js";
import { shortRevision } from "../../engine/record/files.js";
import type { Invocation } from "../invocation.js";
import { bold, table } from "../render/lines.js";

const time = (iso: string | null) => iso?.slice(0, 19).replace("T", " ") ?? "";

export default async function (call: Invocation) {
  call.show(await history(await call.target()), ({ revisions, events }) => [
    ...table([
      ["Revision", "Role", "Until (UTC)", "Files"].map(bold),
      ...revisions.map(({ revision, role, until, files }) => [
        shortRevision(revision),
        role,
        time(until),
        listSome(files) || "none",
      ]),
    ]),
    "",
    ...table([
      ["Time (UTC)", "Action", "To", "Revision", "By", ""].map(bold),
      ...events.map(({ at, action, percent, revision = "", by, message = "" }) => [
        time(at),
        action,
        action === "promote" || action === "init" ? "" : `${percent}%`,
        revision,
        by,
        message,
      ]),
    ]),
  ]);
}
