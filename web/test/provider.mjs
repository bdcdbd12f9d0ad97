// An OpenID provider for the browser tests: node provider.mjs ISSUER REDIRECT_URI
// Whoever signs in as NAME+GROUP+GROUP, with any password, is NAME@example.com in those groups.

import { generateKeyPairSync } from "node:crypto";
import Provider from "oidc-provider";

const [issuer, redirectURI] = process.argv.slice(2);
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer, {
  clients: [{ client_id: "flotilla", client_secret: "test-client-secret", redirect_uris: [redirectURI] }],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["test"] },
  claims: { openid: ["sub"], profile: ["name"], email: ["email", "email_verified"], groups: ["groups"] },
  conformIdTokenClaims: false,
  features: { claimsParameter: { enabled: true } },
  findAccount(_, accountId) {
    const [name, ...groups] = accountId.split("+");
    const claims = (use) => ({
      sub: accountId,
      email: `${name}@example.com`,
      email_verified: name !== "unverified",
      // A group that starts with info- is told only by the user info endpoint.
      groups: groups.filter((group) => use === "userinfo" || !group.startsWith("info-")),
    });
    return { accountId, claims };
  },
});

// Its sign-in page would load a font from another host.
provider.use(async (context, next) => {
  await next();
  context.set("Content-Security-Policy", "default-src 'none'");
});

const { hostname, port } = new URL(issuer);
provider.listen(Number(port), hostname, () => console.log("The provider is listening"));
