import { useEffect, useState } from "preact/hooks";
import type { Status } from "../../../engine/index.js";
import { inert } from "../../render/inert.js";
import type { DryRun, Move } from "../board.js";
import { Command } from "./commands.js";
import { short } from "./heading.js";
import { fetchJson } from "./use-board.js";

/** The slider must rest this long before its move is tried. */
const REST_MS = 300;

/** A move keeps the verb that it had when the slider was set. Once the rollout has passed it, it is void. */
export function isAhead(move: Move | undefined, { percent, new: candidate }: Status): move is Move {
  if (!move || !candidate || move.expect !== short(candidate)) return false;
  return move.verb === "advance" ? move.to > percent : move.to < percent;
}

/** What the server's dry run of the move says. It is tried again after any change that could alter that. */
function useDryRun(record: string, move: Move | undefined, status: Status): DryRun | undefined {
  const { lastEvent, phase, warnings, waits, actual, nodes } = status;
  const fleet = [nodes?.total, actual?.failed, actual?.unhealthy, actual?.skipped];
  const question = JSON.stringify([move, lastEvent, phase, warnings, waits.map(({ kind }) => kind), fleet]);
  const [known, setKnown] = useState<{ question: string; answer: DryRun }>();
  useEffect(() => {
    if (!move) return;
    let wanted = true;
    const ask = async () => {
      const answer = await fetchJson<DryRun>("dry-run", { record, ...move, to: String(move.to) }).catch(() => ({
        refusal: "The dashboard's process did not say whether this would work. Slide again to ask.",
      }));
      if (wanted) setKnown({ question, answer });
    };
    const timer = setTimeout(() => void ask(), REST_MS);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [question]);
  return known?.question === question ? known.answer : undefined;
}

const SKIPPED: Record<string, string> = {
  stages: "the stages on the way",
  approval: "an approval",
  bake: "the rest of the bake",
  gates: "the gates of this stage",
};
const inWords = (skipped: readonly string[]) =>
  new Intl.ListFormat("en").format(skipped.map((each) => SKIPPED[each] ?? each));

function Offer({ move, dryRun, flags }: { move: Move; dryRun: DryRun | undefined; flags: string }) {
  if (!dryRun) return <p class="offer quiet">Checking whether that would work…</p>;
  if (dryRun.refusal !== null) return <p class="offer">It would be refused. {dryRun.refusal}</p>;
  return (
    <>
      <Command text={`rollout ${move.verb} --to ${move.to}% --expect ${move.expect} ${flags}`} />
      {dryRun.skipped.length > 0 && <p class="note paused">It would skip {inWords(dryRun.skipped)}.</p>}
      {dryRun.warnings.map((warning) => (
        <p class="quiet">{warning}</p>
      ))}
    </>
  );
}

interface Props {
  readonly status: Status;
  readonly record: string;
  readonly flags: string;
  readonly isStale: boolean;
  readonly move: Move | undefined;
  /** Who would change side, in the order that they would. */
  readonly moving: readonly string[];
  readonly onMove: (move: Move | undefined) => void;
}

export function Preview({ status, record, flags, isStale, move, moving, onMove }: Props) {
  const ahead = isAhead(move, status) ? move : undefined;
  const dryRun = useDryRun(record, isStale ? undefined : ahead, status);
  const slide = (to: number) => {
    const verb = to > status.percent ? "advance" : "rollback";
    onMove(to === status.percent ? undefined : { verb, to, expect: short(status.new ?? status.old) });
  };
  const names = moving.slice(0, 3).map(inert).join(", ") + (moving.length > 3 ? ", …" : "");
  return (
    <div class="preview">
      <input
        type="range"
        aria-label="Preview a percentage"
        min={0}
        max={100}
        step={0.5}
        value={move?.to ?? status.percent}
        onInput={({ currentTarget }) => slide(Number(currentTarget.value))}
      />
      {!move && <p class="quiet">Slide to see who another percentage would move. This page changes nothing.</p>}
      {move && !ahead && (
        <p class="quiet">
          The rollout has moved to {status.percent}% since you chose {move.to}%. Slide again.
        </p>
      )}
      {ahead && (
        <p aria-live="polite">
          <b>{ahead.to}%</b> would move <b>{moving.length.toLocaleString("en-US")}</b>{" "}
          {moving.length === 1 ? "node" : "nodes"} to the {ahead.verb === "advance" ? "new" : "old"} side
          {names && <span class="quiet">: {names}</span>}
        </p>
      )}
      {ahead && !isStale && <Offer move={ahead} dryRun={dryRun} flags={flags} />}
    </div>
  );
}
