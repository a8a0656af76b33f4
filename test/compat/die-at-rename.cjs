// Preloaded into an agent, which then dies just before the rename that makes its DIE_AT_RENAME-th step durable.
const fs = require("node:fs/promises");
const { syncBuiltinESMExports } = require("node:module");

const { rename } = fs;
let renames = 0;
fs.rename = (from, to) => {
  // Reports are sent beside the steps, at times that differ from run to run. To count them would skip some steps.
  const isStep = !to.includes("/reports/");
  if (isStep && ++renames === Number(process.env.DIE_AT_RENAME)) process.kill(process.pid, "SIGKILL");
  return rename(from, to);
};
syncBuiltinESMExports();
