import { storeContract } from "./contract.js";
import { revisionContract } from "./revisions.js";
import { describeStores } from "./stores.js";
import { writerContract } from "./writers.js";

describeStores("The store contract", (store) => {
  storeContract(store);
  revisionContract(store);
  writerContract(store);
});
