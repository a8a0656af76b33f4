// Where this node's kubelet gets its settings from, as its files are now.
import type { Files } from "../../../record/files.js";
import type { Layer } from "../../../record/inventory.js";
import { kubeletInventory, layersOfLaunch } from "../inventory.js";
import { configAfter, findKubelet, isRunning, type KubeletProcess } from "./process.js";

export function kubeletLayers(node: string, directory: string): (files: Files) => Promise<Layer[]> {
  let kubelet: KubeletProcess | undefined;
  return async (files) => {
    if (!kubelet || !(await isRunning(kubelet))) kubelet = await findKubelet(node, directory);
    if (!kubelet) return kubeletInventory.layersOf(files);
    const { main, dropIns } = await configAfter(kubelet, new Map());
    return layersOfLaunch(main, dropIns, kubelet.flags);
  };
}
