// A real OpenID provider on loopback: `provider.mjs PORT CALLBACK SECRET`. Each start has new keys.
// Its own form takes any password. A login is NAME, and that person's group is NAME too.
// With a fourth argument its ID tokens are `expired`, are `replayed` from the first sign-in, or have a `foreign` key.

import { generateKeyPairSync } from "node:crypto";
import Provider from "oidc-provider";

const [port, callback, secret, fault] = process.argv.slice(2);
const pair = () => generateKeyPairSync("rsa", { modulusLength: 2048 });
const key = pair().privateKey.export({ format: "jwk" });

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "audit", client_secret: secret, redirect_uris: [callback] }],
  jwks: { keys: [key] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  findAccount: (_, id) => ({
    accountId: id,
    claims: () => ({ sub: id, email: `${id}@example.com`, email_verified: true, groups: [id] }),
  }),
});

const now = Date.now;
let first;
provider.use(async (context, next) => {
  const issues = context.path === "/token";
  if (issues && fault === "expired") Date.now = () => now() - 2 * 3600 * 1000;
  await next();
  Date.now = now;
  if (issues && fault === "replayed") context.body = first ??= context.body;
  if (context.path === "/jwks" && fault === "foreign") {
    context.body = { keys: [{ ...context.body.keys[0], ...pair().publicKey.export({ format: "jwk" }) }] };
  }
});
provider.listen(port, "127.0.0.1", () => console.log("listening"));
