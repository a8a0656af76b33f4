import fc from "fast-check";

// Properties are seeded so that a run repeats. TEST_SEED explores others.
fc.configureGlobal({ seed: Number(process.env.TEST_SEED ?? 20_240_607) });

// Nothing a test starts may find the developer's own cluster or defaults.
process.env.KUBECONFIG = "/nonexistent/kubeconfig";
for (const name of Object.keys(process.env)) {
  if (/^(ROLLOUT_|KUBERNETES_SERVICE_|FORCE_COLOR$|NO_COLOR$)/.test(name)) delete process.env[name];
}

// With extra CA certificates, Node.js parses every certificate that it trusts as it starts, which doubles the cost of a
// short command. Tests start thousands, and talk only to loopback. An install from a registry puts the variable back.
if (process.env.NODE_EXTRA_CA_CERTS) process.env.REGISTRY_CA_CERTS = process.env.NODE_EXTRA_CA_CERTS;
delete process.env.NODE_EXTRA_CA_CERTS;
