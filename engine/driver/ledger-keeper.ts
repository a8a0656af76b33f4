import type { ConfigMap } from "../record/configmap.js";
import { decodeLedger, encodeLedger, ledgerRef, type Ledger } from "../gates/ledger.js";
import { HashrollError } from "../base/errors.js";
import { save } from "../store/commit.js";
import type { Target } from "../store/target.js";

/** How often a change of wording alone is written, and how often nothing but the time. */
const WORDING_MS = 2000;
const SIGN_OF_LIFE_MS = 30_000;

/**
 * Holds the ledger in memory and keeps the store's copy close to it. A copy that cannot be written costs a later
 * driver only some waiting, so it never stops this one.
 */
export class LedgerKeeper {
  ledger: Ledger | undefined;
  private stored: { configMap: ConfigMap | undefined; ledger: Ledger | undefined } | undefined;

  constructor(private readonly target: Target) {}

  /** Reads the store's copy: at first, and when another driver has begun a bake that this one knows nothing of. */
  async read(attempt: string): Promise<void> {
    const configMap = await this.target.store.get(ledgerRef(this.target.ref));
    this.stored = { configMap, ledger: decodeLedger(configMap, attempt) };
    this.ledger = this.stored.ledger ?? this.ledger;
  }

  async keep(ledger: Ledger): Promise<void> {
    this.ledger = ledger;
    if (this.stored?.ledger && !this.isDue(this.stored.ledger, ledger)) return;
    const { store, ref } = this.target;
    try {
      const base = this.stored ? this.stored.configMap : await store.get(ledgerRef(ref));
      this.stored = { configMap: await save(store, encodeLedger(ref, ledger, base)), ledger };
    } catch (error) {
      if (!(error instanceof HashrollError)) throw error;
      this.stored = undefined;
    }
  }

  private isDue(stored: Ledger, ledger: Ledger): boolean {
    const differs = (pick: (each: Ledger) => unknown) => JSON.stringify(pick(stored)) !== JSON.stringify(pick(ledger));
    if (differs(({ down, awaited, verdicts }) => [down, awaited?.baking, verdicts.map(({ outcome }) => outcome)]))
      return true;
    const ageMs = Date.parse(ledger.at) - Date.parse(stored.at);
    return ageMs >= (differs(({ activity, verdicts }) => [activity, verdicts]) ? WORDING_MS : SIGN_OF_LIFE_MS);
  }
}
