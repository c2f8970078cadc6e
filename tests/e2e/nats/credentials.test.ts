import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { nkeys } from "@nats-io/transport-node";
import { describe, expect, it } from "vitest";
import { withTokenTable } from "../../../src/app/broker.js";
import { parseNatsAddress } from "../../../src/nats/address.js";
import { createTempDirectory } from "../../support/cleanup.js";
import { runCli } from "../../support/cli.js";
import { startUnauthenticatedServer } from "../../support/cluster.js";

const listTokens = (address) => withTokenTable(address, (tokens) => tokens.entries());

/** Creates a self-signed certificate for 127.0.0.1. */
function createCertificate() {
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(createTempDirectory(), name));
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=localhost";
  const names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"];
  execFileSync("openssl", [...request.split(" "), ...names, "-out", cert, "-keyout", key], { stdio: "pipe" });
  return { cert, key };
}

/** A NATS JWT, as `nsc` would sign it. */
function signJwt(issuer, subject, nats: object): string {
  const claims = { iat: 1, iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { ...nats, version: 2 } };
  const encodePart = (part: object) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const text = `${encodePart({ typ: "JWT", alg: "ed25519-nkey" })}.${encodePart(claims)}`;
  return `${text}.${Buffer.from(issuer.sign(Buffer.from(text))).toString("base64url")}`;
}

describe("NATS authentication", () => {
  it("takes a user and password from the URL, and never prints them", async () => {
    const { port } = await startUnauthenticatedServer(["-js", "--user", "ana", "--pass", "p@ss/word"]);
    expect(await listTokens({ nats: `nats://ana:p%40ss%2Fword@127.0.0.1:${port}` })).toEqual([]);

    const env = { HOLDPOINT_NATS: `nats://ana:mistaken@127.0.0.1:${port}` };
    const [refused, fromDirectory] = await Promise.all([
      runCli(["token", "list"], { env }),
      runCli(["token", "list", "--data", createTempDirectory()], { env }),
    ]);

    expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining("Authorization Violation") });
    expect(refused.stderr).not.toContain("mistaken");
    expect(fromDirectory).toMatchObject({ status: 0, stdout: "There are no tokens.\n" });
  });

  it("takes a credentials file, on a server that trusts an operator", async () => {
    const [operator, system, account, user] = [
      nkeys.createOperator(),
      nkeys.createAccount(),
      nkeys.createAccount(),
      nkeys.createUser(),
    ];
    const unlimited = { subs: -1, data: -1, payload: -1 };
    const limits = { ...unlimited, conn: -1, wildcards: true };
    const storage = { disk_storage: -1, mem_storage: -1, streams: -1, consumer: -1 };

    const [config, natsCreds] = ["server.conf", "user.creds"].map((name) => join(createTempDirectory(), name));
    const settings = {
      operator: signJwt(operator, operator, { type: "operator" }),
      system_account: system.getPublicKey(),
      resolver: "MEMORY",
      resolver_preload: {
        [system.getPublicKey()]: signJwt(operator, system, { type: "account", limits }),
        [account.getPublicKey()]: signJwt(operator, account, { type: "account", limits: { ...limits, ...storage } }),
      },
    };
    const formatBlock = (name: string, text: unknown) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n`;
    const jwt = signJwt(account, user, { type: "user", ...unlimited });
    writeFileSync(config, JSON.stringify(settings, null, 2));
    writeFileSync(
      natsCreds,
      formatBlock("NATS USER JWT", jwt) + formatBlock("USER NKEY SEED", Buffer.from(user.getSeed())),
    );
    const { url } = await startUnauthenticatedServer(["-js", "-c", config]);

    expect(await listTokens({ nats: url, natsCreds })).toEqual([]);
    await expect(listTokens({ nats: url })).rejects.toThrow("Authorization Violation");
  });

  it("checks the server's certificate, presents its own, and never falls back to plain text", async () => {
    const { cert, key } = createCertificate();
    const secure = await startUnauthenticatedServer([
      "-js",
      "--tlsverify",
      "--tlscert",
      cert,
      "--tlskey",
      key,
      "--tlscacert",
      cert,
    ]);
    const plain = await startUnauthenticatedServer();
    const nats = `tls://127.0.0.1:${secure.port}`;

    expect(await listTokens({ nats, natsCa: cert, natsCert: cert, natsKey: key })).toEqual([]);
    await expect(listTokens({ nats, natsCert: cert, natsKey: key })).rejects.toThrow("self-signed certificate");
    await expect(listTokens({ nats, natsCa: cert })).rejects.toThrow("Cannot connect");
    await expect(listTokens({ nats: `tls://127.0.0.1:${plain.port}` })).rejects.toThrow("tls");
  });

  it("retries when the connection times out", async () => {
    const server = await startUnauthenticatedServer();

    server.sendSignal("SIGSTOP");
    setTimeout(() => server.sendSignal("SIGCONT"), 2500);

    expect(await listTokens({ nats: server.url })).toEqual([]);
  });

  it("reports a server that has no JetStream, has no log or is down, and an invalid key", async () => {
    const [bare, empty] = [await startUnauthenticatedServer([]), await startUnauthenticatedServer()];

    await expect(listTokens({ nats: bare.url })).rejects.toThrow("JetStream turned off");
    await expect(listTokens({ nats: bare.url, natsNkey: "package.json" })).rejects.toThrow("holds no user's nkey seed");
    expect(await runCli(["verify", "--nats", empty.url])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("There is no log"),
    });

    await bare.stop();
    await expect(listTokens({ nats: bare.url })).rejects.toThrow("connection refused");
  });
});

describe("parsing --nats", () => {
  it("returns each server and the token", () => {
    expect(parseNatsAddress({ nats: "nats://secret@localhost, [::1]:5000" })).toEqual({
      servers: ["localhost:4222", "[::1]:5000"],
      local: true,
      tls: false,
      login: { token: "secret" },
    });
  });

  it("requires TLS for a remote host unless natsPlaintext is set", () => {
    expect(() => parseNatsAddress({ nats: "nats://127.0.0.1,nats://broker.invalid" })).toThrow("needs TLS");
    expect(parseNatsAddress({ nats: "tls://broker.invalid" })).toMatchObject({ local: false, tls: true });
    expect(parseNatsAddress({ nats: "nats://broker.invalid", natsPlaintext: true })).toMatchObject({
      local: false,
      tls: false,
    });
  });

  it.each(["", "http://localhost", "nats://", "nats://localhost:99999", "nats://a:100%@localhost"])(
    "refuses %j",
    (nats) => {
      expect(() => parseNatsAddress({ nats })).toThrow("--nats");
    },
  );
});
