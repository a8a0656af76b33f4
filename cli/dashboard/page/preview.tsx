import { useState } from "preact/hooks";
import type { Status } from "../../../engine/index.js";
import { inert } from "../../render/inert.js";

interface Props {
  readonly status: Status;
  readonly flags: string;
  readonly percent: number;
  /** Who would change side, in the order that they would. */
  readonly moving: readonly string[];
  readonly onPercent: (percent: number) => void;
}

export function Preview({ status, flags, percent, moving, onPercent }: Props) {
  const [copied, setCopied] = useState("");
  const rising = percent > status.percent;
  const command = `rollout ${rising ? "advance" : "rollback"} --to ${percent}% --expect ${status.new?.revision.slice(0, 12) ?? ""} ${flags}`;
  const copy = (event: MouseEvent) => {
    getSelection()?.selectAllChildren((event.currentTarget as HTMLElement).previousSibling as Node);
    // There is no clipboard on a plain-HTTP address other than the loopback. The text is then left selected.
    if (isSecureContext) void navigator.clipboard.writeText(command).then(() => setCopied(command));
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
        value={percent}
        onInput={({ currentTarget }) => onPercent(Number(currentTarget.value))}
      />
      {percent === status.percent ? (
        <p class="quiet">Slide to see who another percentage would move. This page changes nothing.</p>
      ) : (
        <>
          <p aria-live="polite">
            <b>{percent}%</b> would move <b>{moving.length.toLocaleString("en-US")}</b>{" "}
            {moving.length === 1 ? "node" : "nodes"} to the {rising ? "new" : "old"} side
            {names && <span class="quiet">: {names}</span>}
          </p>
          <div class="command">
            <code>{command}</code>
            <button onClick={copy}>{copied === command ? "Copied" : "Copy"}</button>
          </div>
        </>
      )}
    </div>
  );
}
