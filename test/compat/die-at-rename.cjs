// Preloaded into an agent, which then dies just before its DIE_AT_RENAME-th rename. Each rename makes one step durable.
const fs = require("node:fs/promises");
const { syncBuiltinESMExports } = require("node:module");

const { rename } = fs;
let renames = 0;
fs.rename = (from, to) => {
  if (++renames === Number(process.env.DIE_AT_RENAME)) process.kill(process.pid, "SIGKILL");
  return rename(from, to);
};
syncBuiltinESMExports();
