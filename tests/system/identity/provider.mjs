// A real OpenID provider on loopback: `provider.mjs PORT CALLBACK SECRET`. Each start has new keys.
// Its own form takes any password. A login is NAME, and that person's group is NAME too.

import { generateKeyPairSync } from "node:crypto";
import Provider from "oidc-provider";

const [port, callback, secret] = process.argv.slice(2);
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "audit", client_secret: secret, redirect_uris: [callback] }],
  jwks: { keys: [key] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  findAccount: (_, id) => ({
    accountId: id,
    claims: () => ({ sub: id, email: `${id}@example.com`, email_verified: true, groups: [id] }),
  }),
}).listen(port, "127.0.0.1", () => console.log("listening"));
