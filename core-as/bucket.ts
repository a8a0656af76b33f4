// The module behind `bucket`, `select` and `Fleet`.
export { BATCH, ENDS, KEYS, OUT, TEXT } from "./layout";
export { bucket, hashLines, hashNames, linesEnd } from "./names";
export { buckets, count, select } from "./selection";
