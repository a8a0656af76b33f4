export { findCredentials } from "./credentials.js";
export type { Finding } from "./finding.js";
export { compareConfigz, type Mismatch } from "./kubelet-configz.js";
export { lintKubelet, type KubeletLintOptions } from "./kubelet-lint.js";
export { takeoverFields } from "./kubelet-risks.js";
export { isKubeletConfiguration } from "./kubelet-yaml.js";
