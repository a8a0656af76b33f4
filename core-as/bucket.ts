// The module behind `bucket`, `select` and `Fleet`.
export { BATCH, ENDS, KEYS, OUT, TEXT } from "./layout";
export { hashLines, linesEnd } from "./lines";
export { bucket, hashNames } from "./names";
export { buckets, count, select } from "./selection";
