import { doctor, EXIT_CODES } from "../../engine/index.js";
import type { Invocation } from "../input/invocation.js";
import { advice, dim, green, red, type Line } from "../render/lines.js";

export async function doctorVerb(call: Invocation) {
  const result = await call.busy("Checking", doctor(await call.target()));
  call.show(result, ({ checks }) =>
    checks.flatMap(({ check, ok, message, fix }): Line[] => [
      [ok ? green("ok   ") : red("FAIL "), check.padEnd(11), message],
      ...(fix === null ? [] : [[dim("fix: ".padStart(16)), advice(fix)]]),
    ]),
  );
  return result.ok ? 0 : EXIT_CODES.refused;
}
