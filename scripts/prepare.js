// npm runs this after it installs a checkout's dependencies, and before it packs one.
import { existsSync } from "node:fs";

// For a global install from a git URL, npm runs it in a fresh clone that has no build tools.
const hasBuildTools = existsSync(`${import.meta.dirname}/../node_modules/assemblyscript`);
await import(hasBuildTools ? "./build.js" : "./ready.js");
