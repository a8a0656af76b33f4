import { diff } from "../../engine/operations/inspect.js";
import type { Invocation } from "../invocation.js";
import { renderDiff } from "../render/diff.js";

export default async function (call: Invocation) {
  call.show(await diff(await call.target()), ({ files, new: candidate }) =>
    files.length > 0 ? renderDiff(files) : [candidate ? "The two sides are the same." : "There is no candidate."],
  );
}
