import type { Spread, Status, Verdict } from "../../../engine/index.js";

/** A box plot of each side, on one scale. */
function Comparison({ compared }: { compared: NonNullable<Verdict["compared"]> }) {
  const values = [...compared.new.quartiles, ...compared.old.quartiles];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const at = (value: number) => 2 + (96 * (value - low)) / (high - low || 1);
  const row = (side: "new" | "old", { nodes, quartiles }: Spread) => {
    const [least = 0, lower = 0, middle = 0, upper = 0, greatest = 0] = quartiles.map(at);
    return (
      <>
        <span>{side}</span>
        <svg class={side} aria-hidden>
          <line x1={`${least}%`} x2={`${greatest}%`} y1="50%" y2="50%" />
          <rect x={`${lower}%`} width={`${upper - lower}%`} y="10%" height="80%" rx="2" />
          <line x1={`${middle}%`} x2={`${middle}%`} y1="0" y2="100%" class="median" />
        </svg>
        <span>
          median {Number(quartiles[2]?.toPrecision(4))}, {nodes} nodes
        </span>
      </>
    );
  };
  return (
    <div class="compared quiet">
      {row("new", compared.new)}
      {row("old", compared.old)}
    </div>
  );
}

export function Gates({ status: { gates, phase } }: { status: Status }) {
  return (
    <section aria-label="Gates">
      <h2>Gates{gates.length > 0 && phase !== "progressing" && <span class="quiet"> at their last look</span>}</h2>
      {gates.length === 0 && <p class="quiet">No driver has judged a stage of this attempt.</p>}
      {gates.map(({ gate, outcome, reason, compared }) => (
        <div class="gate">
          <span class={`badge ${outcome}`}>{outcome}</span>
          <div>
            <b>{gate}</b> {reason}
            {compared && <Comparison compared={compared} />}
          </div>
        </div>
      ))}
    </section>
  );
}
