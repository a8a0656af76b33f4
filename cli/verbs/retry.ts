import type { WriteOptions } from "../../engine/operations/change.js";
import { retry } from "../../engine/operations/steer.js";
import type { Invocation } from "../invocation.js";
import { showWritten } from "../render/written.js";

export default async function (call: Invocation<WriteOptions>) {
  showWritten(call, await retry(await call.target(), call.flags));
}
