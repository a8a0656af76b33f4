import { useState } from "preact/hooks";
import { plural } from "../../../engine/format.js";
import type { RootInventory } from "../../../engine/index.js";
import { groupsToShow, someNodes, sourceOf, summaryOf } from "../../render/inventory-text.js";
import type { InventoryView } from "../board.js";
import { fetchJson } from "./use-board.js";

function Root({ root }: { root: RootInventory }) {
  const { shown, more } = groupsToShow(root);
  return (
    <>
      <h3>
        {root.root} <span class="quiet">{summaryOf(root)}</span>
      </h3>
      <table>
        {shown.map(({ nodes, settings }) =>
          settings.map((setting, index) => (
            <tr>
              <td>{index === 0 && <b>{someNodes(nodes)}</b>}</td>
              <td>{setting.field}</td>
              <td>{setting.value ?? "(not set)"}</td>
              <td class="quiet">{sourceOf(setting)}</td>
            </tr>
          )),
        )}
      </table>
      {more > 0 && <p class="quiet">{plural(more, "more group")}: rollout inventory --json</p>}
      {root.unmanaged.length > 0 && (
        <>
          <p>Files that hashroll does not manage:</p>
          <ul class="scrolling" tabIndex={0}>
            {root.unmanaged.map(({ path, nodes }) => (
              <li>
                <b>{path}</b> on {someNodes(nodes)}
              </li>
            ))}
          </ul>
        </>
      )}
    </>
  );
}

/** It is read on request, since it seldom changes and takes a read of the whole fleet. */
export function Inventory({ record }: { record: string }) {
  const [view, setView] = useState<InventoryView>();
  const [isReading, setReading] = useState(false);
  async function read() {
    setReading(true);
    const lost = { inventory: null, problem: "The dashboard's process is not answering." };
    setView(await fetchJson<InventoryView>("inventory", { record }).catch(() => lost));
    setReading(false);
  }
  return (
    <section aria-label="Inventory">
      <h2>What nodes run</h2>
      {view?.problem && <p class="quiet">{view.problem}</p>}
      {view?.inventory?.roots.length === 0 && <p class="quiet">No agent has said what its node runs.</p>}
      {view?.inventory?.roots.map((root) => (
        <Root root={root} />
      ))}
      {view?.inventory?.warnings.map((warning) => (
        <p class="quiet">{warning}</p>
      ))}
      <button disabled={isReading} onClick={() => void read()}>
        {view ? "Read again" : "Compare the nodes"}
      </button>
    </section>
  );
}
