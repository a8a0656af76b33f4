import { useEffect, useState } from "preact/hooks";
import type { Board } from "../board.js";

/** The server speaks at least every two seconds. */
const SILENCE_MS = 6000;

/** The board of the record that the address names. `lost` while the server is silent. */
export function useBoard(): { board: Partial<Board>; lost: boolean } {
  const [asked, setAsked] = useState(location.hash.slice(1));
  const [board, setBoard] = useState<Partial<Board>>({});
  const [lost, setLost] = useState(false);
  useEffect(() => addEventListener("hashchange", () => setAsked(location.hash.slice(1))), []);
  useEffect(() => {
    const source = new EventSource(`board?${new URLSearchParams({ record: asked })}`);
    let timer: ReturnType<typeof setTimeout> | undefined;
    let fresh = true;
    source.onopen = () => (fresh = true);
    source.onerror = () => setLost(true);
    source.onmessage = ({ data }: MessageEvent<string>) => {
      const [parts, whole] = [JSON.parse(data) as Partial<Board>, fresh];
      fresh = false;
      setBoard((known) => (whole ? parts : { ...known, ...parts }));
      setLost(false);
      clearTimeout(timer);
      timer = setTimeout(() => setLost(true), SILENCE_MS);
    };
    return () => {
      source.close();
      clearTimeout(timer);
    };
  }, [asked]);
  return { board, lost };
}
