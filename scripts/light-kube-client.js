// hashroll uses one class of @kubernetes/client-node, KubeConfig, and only for credentials. This esbuild plugin leaves
// out what that class imports for its other methods, and loads rare ways to connect only when a kubeconfig asks for them.
// test/kubernetes/bundle.test.ts runs each replacement, so a client upgrade that breaks one is caught.

const lazyAuthenticator = (name, provider) => (path) => `
  export class ${name} {
    isAuthProvider(user) { return user.authProvider?.name === "${provider}"; }
    async applyAuthentication(user, options) {
      this.real ??= new (await import("${path}")).${name}();
      await this.real.applyAuthentication(user, options);
    }
  }`;

const REPLACEMENTS = {
  "./gen/index.js": () => "export const createConfiguration = undefined, ServerConfiguration = undefined;",
  "node-fetch": () => "export const Headers = undefined;",
  "js-yaml": () => "export default undefined;",
  "./azure_auth.js": lazyAuthenticator("AzureAuth", "azure"),
  "./gcp_auth.js": lazyAuthenticator("GoogleCloudPlatformAuth", "gcp"),
  "./oidc_auth.js": lazyAuthenticator("OpenIDConnectAuth", "oidc"),
  // The constructor gives a promise of the agent, which credentials.ts awaits.
  "socks-proxy-agent": (path) => `
    export function SocksProxyAgent(...args) {
      return import("${path}").then((loaded) => new loaded.default.SocksProxyAgent(...args));
    }`,
};

/** @type {import("esbuild").Plugin} */
export const lightKubeClient = {
  name: "light-kube-client",
  setup(build) {
    build.onResolve({ filter: /./, namespace: "file" }, ({ path, importer, resolveDir }) =>
      Object.hasOwn(REPLACEMENTS, path) && /client-node[\\/]dist[\\/]config\.js$/.test(importer)
        ? { path, namespace: "light-kube-client", pluginData: resolveDir }
        : undefined,
    );
    build.onLoad({ filter: /./, namespace: "light-kube-client" }, ({ path, pluginData }) => ({
      contents: REPLACEMENTS[path](path),
      resolveDir: pluginData,
    }));
  },
};
