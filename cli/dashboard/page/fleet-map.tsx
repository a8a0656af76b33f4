import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Members } from "../board.js";
import { layOut, neighbour, nodeAt } from "./geometry.js";
import type { Kind } from "./kinds.js";
import { paintCells, paintLines, type Line } from "./paint.js";

const SWEEP_MS = 500;

/** Follows `target`, taking a moment to get there. */
function useSweep(target: number): number {
  const [shown, setShown] = useState(target);
  useEffect(() => {
    const [from, beganMs] = [shown, performance.now()];
    const still = matchMedia("(prefers-reduced-motion)").matches;
    let frame = requestAnimationFrame(function move() {
      const part = still ? 1 : Math.min(1, (performance.now() - beganMs) / SWEEP_MS);
      setShown(Math.round(from + (target - from) * part));
      if (part < 1) frame = requestAnimationFrame(move);
    });
    return () => cancelAnimationFrame(frame);
  }, [target]);
  return shown;
}

interface Props {
  readonly members: Members;
  readonly kinds: readonly Kind[];
  readonly now: Line | undefined;
  readonly preview: Line | undefined;
  readonly node: number | undefined;
  readonly onNode: (node: number) => void;
}

export function FleetMap({ members, kinds, now, preview, node, onNode }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const cells = useRef<HTMLCanvasElement>(null);
  const lines = useRef<HTMLCanvasElement>(null);
  const [width, setWidth] = useState(0);
  const [theme, setTheme] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => setWidth(frame.current?.clientWidth ?? 0));
    if (frame.current) observer.observe(frame.current);
    const scheme = matchMedia("(prefers-color-scheme: dark)");
    scheme.onchange = () => setTheme((count) => count + 1);
    return () => {
      observer.disconnect();
      scheme.onchange = null;
    };
  }, []);
  const geometry = useMemo(() => layOut(members, width), [members, width]);
  const count = useSweep(now?.count ?? 0);
  useLayoutEffect(() => {
    if (cells.current && width > 0) paintCells(cells.current, geometry, kinds);
  }, [geometry, kinds, theme]);
  useLayoutEffect(() => {
    if (lines.current && width > 0)
      paintLines(lines.current, geometry, { now: now && { ...now, count }, preview, node });
  }, [geometry, count, now?.label, preview?.label, preview?.count, node, theme]);

  const onPointer = ({ offsetX, offsetY }: PointerEvent) => {
    const found = nodeAt(geometry, offsetX, offsetY);
    if (found !== undefined) onNode(found);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
    onNode(node === undefined ? 0 : neighbour(geometry, node, event.key));
  };
  return (
    <div
      class="map"
      ref={frame}
      tabIndex={0}
      role="application"
      aria-label="Map of the fleet. Arrow keys move between nodes."
      onKeyDown={onKeyDown}
    >
      <canvas ref={cells} />
      <canvas ref={lines} onPointerMove={onPointer} onPointerDown={onPointer} />
    </div>
  );
}
