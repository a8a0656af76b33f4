export type { Selection } from "./arguments.js";
export { Fleet } from "./fleet.js";
export { bucket, select } from "./single.js";
