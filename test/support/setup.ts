import fc from "fast-check";

// Properties are seeded so that a run repeats. TEST_SEED explores others.
fc.configureGlobal({ seed: Number(process.env.TEST_SEED ?? 20_240_607) });

// Nothing a test starts may find the developer's own cluster or defaults.
process.env.KUBECONFIG = "/nonexistent/kubeconfig";
for (const name of Object.keys(process.env)) {
  if (/^(ROLLOUT_|KUBERNETES_SERVICE_|FORCE_COLOR$|NO_COLOR$)/.test(name)) delete process.env[name];
}
