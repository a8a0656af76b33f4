// Preloaded into a real agent. At its SABOTAGE_AT-th change to the disk under SABOTAGE_UNDER it is killed, or with
// SABOTAGE=full it finds the disk full from then on.
const fs = require("node:fs/promises");
const { syncBuiltinESMExports } = require("node:module");

const { SABOTAGE, SABOTAGE_AT, SABOTAGE_UNDER } = process.env;
let steps = 0;

function step(path, needsSpace) {
  if (!String(path).startsWith(SABOTAGE_UNDER) || ++steps < Number(SABOTAGE_AT)) return;
  if (SABOTAGE !== "full") process.kill(process.pid, "SIGKILL");
  if (needsSpace) throw Object.assign(new Error("ENOSPC: no space left on device"), { code: "ENOSPC" });
}

const { open, rename } = fs;
fs.rename = async (from, to) => {
  step(to, false);
  return rename(from, to);
};
fs.open = async (path, flags, mode) => {
  const file = await open(path, flags, mode);
  const { writeFile } = file;
  file.writeFile = async (bytes) => {
    await file.write(bytes.subarray(0, 1));
    step(path, true);
    return writeFile.call(file, bytes.subarray(1));
  };
  if (flags === "r") step(path, false);
  return file;
};
syncBuiltinESMExports();
process.on("exit", () => console.error(`steps: ${steps}`));
