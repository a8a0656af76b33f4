import { expect, test } from "vitest";
import { findCredentials } from "../../engine/presets/credentials.js";
import { BROAD, filesOf, KUBEADM } from "./drop-ins.js";

const SECRET = "s3cr3tS3CR3Ts3cr3tS3CR3T";

test.each([
  [`-----BEGIN EC PRIVATE KEY-----\n${SECRET}`, "a private key"],
  [`    client-key-data: ${SECRET}`, "a private key"],
  [`jwt eyJ${SECRET}.eyJ${SECRET}.x`, "a JSON web token"],
  [`Authorization: ["Bearer ${SECRET}"]`, "an Authorization header"],
  [`url = postgres://app:${SECRET}@db/app`, "a password in a URL"],
  [`id AKIA${"A1".repeat(8)}`, "a cloud access key"],
  [`ghp_${SECRET}`, "an access token"],
  [`{"tokenFile": "/a", "dbPassword": "${SECRET}"}`, "a password or token"],
  [`API_KEY=${SECRET}`, "a password or token"],
])("warns of %j by its line, without repeating it", (text, what) => {
  const findings = findCredentials(filesOf({ "app.cfg": `# settings\r\n${text}\r\n${text}` }));
  expect(findings).toMatchObject([
    { severity: "warning", file: "app.cfg", message: expect.stringContaining(`Line 2 seems to hold ${what}.`) },
  ]);
  expect(JSON.stringify(findings)).not.toContain(SECRET);
});

test("is quiet about references to secrets, certificates and ordinary config", () => {
  const text = `tlsPrivateKeyFile: /etc/kubelet.key
secretName: registry
automountServiceAccountToken: false
password: \${DB_PASSWORD}
token: /run/secrets/token
password: ""
# Basic authentication is off
url: https://example.com:8443/a@b
-----BEGIN CERTIFICATE-----`;
  expect(
    findCredentials(filesOf({ text, broad: BROAD, kubeadm: KUBEADM, binary: new Uint8Array([0, 255, 254]) })),
  ).toEqual([]);
});
