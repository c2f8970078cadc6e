import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { generate } from "selfsigned";
import { beforeAll, describe, expect, test } from "vitest";
import { GATE_ENDPOINTS } from "../../src/api/gate-endpoints.js";
import { connectAgent } from "../support/agents.js";
import { buildJointMove, writeCell } from "../support/cells.js";
import { createTempDirectory } from "../support/cleanup.js";
import { runCli } from "../support/cli.js";
import { type Server, startServer } from "../support/server.js";
import { buildErrorReply, buildJsonHeaders, sendRawRequest } from "../support/server-http.js";

const LIST_TOOLS = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });

describe("by default", () => {
  let server: Server;

  beforeAll(async () => {
    server = await startServer();
  });

  /** Calls every route with `token`, and with arguments that are valid for an approver. */
  async function callEveryRoute(token: string | undefined) {
    const { proposal, digest } = await server.ben.propose(buildJointMove(0.2));
    const { proposal_id } = proposal;
    const bodies = {
      approve: { proposal_id, digest },
      decline: { proposal_id },
      apply: { proposal_id },
      propose: buildJointMove(0.1),
      disturb: { payload_kg: 1 },
    };

    const statuses = {};
    for (const { method, path, name } of GATE_ENDPOINTS) {
      const body = method === "POST" ? JSON.stringify(bodies[name] ?? {}) : undefined;
      const url = server.url + path.replace(":proposal_id", proposal_id);
      statuses[name] = (await sendRawRequest(url, { headers: buildJsonHeaders(token) }, body)).status;
    }
    return { statuses, proposal: await server.ana.show(proposal_id) };
  }

  test("the server listens on loopback", () => {
    expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  });

  test.each([undefined, "hp_unknown"])("/v1 and /mcp return 401 for the token %s", async (token) => {
    const { statuses } = await callEveryRoute(token);
    expect(new Set(Object.values(statuses))).toEqual(new Set([401]));

    const mcp = await sendRawRequest(`${server.url}/mcp`, { headers: buildJsonHeaders(token) }, LIST_TOOLS);
    expect(mcp).toMatchObject({ ...buildErrorReply(401, "unauthorized"), headers: { "www-authenticate": "Bearer" } });
  });

  test("an agent's token opens no route of /v1", async () => {
    const { statuses, proposal } = await callEveryRoute(server.tokens.agent);

    expect(Object.entries(statuses).filter(([, status]) => status < 400)).toEqual([]);
    expect(statuses).toMatchObject({ approve: 403, stop: 403, clear: 403, reset: 403, pending: 403, observe: 403 });
    expect(proposal).toMatchObject({ state: "proposed", approvals: [] });
    expect((await server.ana.observe()).stopped).toBe(false);
  });

  test("a viewer can look and stop, and nothing more", async () => {
    const { statuses, proposal } = await callEveryRoute(server.tokens.viewer);

    expect(statuses).toMatchObject({ status: 200, pending: 200, show: 200, observe: 200, stop: 200 });
    expect(statuses).toMatchObject({ propose: 403, approve: 403, decline: 403, clear: 403, reset: 403, disturb: 403 });
    expect(proposal).toMatchObject({ state: "proposed", approvals: [] });
    await server.ana.clear();
  });

  test.each([
    ["host", { host: "holdpoint.example" }],
    ["host", { host: "127.0.0.1.example" }],
    ["origin", { origin: "https://holdpoint.example" }],
    ["origin", { origin: "http://127.0.0.1:1" }],
    ["origin", { origin: "null" }],
  ])("a foreign %s is refused by /v1 and /mcp, even with a token: %j", async (code, foreign) => {
    const headers = { ...buildJsonHeaders(server.tokens.ana), ...foreign };

    expect(await sendRawRequest(`${server.url}/v1/pending`, { headers })).toMatchObject(buildErrorReply(403, code));
    expect(await sendRawRequest(`${server.url}/mcp`, { headers }, LIST_TOOLS)).toMatchObject(
      buildErrorReply(403, code),
    );
  });

  test("a page of the server's own origin is served", async () => {
    const headers = { ...buildJsonHeaders(server.tokens.ana), origin: server.url };
    expect((await sendRawRequest(`${server.url}/v1/pending`, { headers })).status).toBe(200);
  });

  test("a token works from `token add` to `token revoke`, with no restart", async () => {
    const runTokenCommand = (...args: string[]) => runCli(["token", ...args, "--data", server.data]);

    const { stdout } = await runTokenCommand("add", "person:dee", "--role", "viewer");
    expect(stdout).toMatch(/^hp_\S{43}\n$/);
    const secret = stdout.trim();
    expect((await server.requestV1("status", undefined, secret)).body.you).toEqual({
      id: "person:dee",
      role: "viewer",
    });
    expect((await runTokenCommand("list")).stdout).toMatch(/person:dee +viewer/);

    expect((await runTokenCommand("revoke", "person:Dee")).status).toBe(0);
    expect(await server.requestV1("status", undefined, secret)).toMatchObject(buildErrorReply(401, "unauthorized"));
    expect((await runTokenCommand("list", "--json")).stdout).not.toContain("dee");
    expect((await runTokenCommand("revoke", "person:dee")).status).toBe(2);
  });

  test("a connected agent is rejected as soon as its token is revoked", async () => {
    const agent = await connectAgent(server.url, await server.createToken("agent:gone"));
    expect((await agent.observe()).ok).toBe(true);

    await runCli(["token", "revoke", "agent:gone", "--data", server.data]);
    await expect(agent.observe()).rejects.toThrow(/401|revoked|unauthorized/i);
  });

  test("no token is stored or logged", () => {
    const files = readdirSync(server.data, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const stored = files.map(({ parentPath, name }) => name + readFileSync(join(parentPath, name), "latin1")).join();

    expect(stored).toContain("person:ana");
    expect(server.output.stderr).toContain("unauthorized");
    for (const token of Object.values(server.tokens)) expect(stored + server.output.stderr).not.toContain(token);
  });
});

describe("a cell that allows anonymous agents", () => {
  const writeAnonymousCell = () => writeCell(undefined, { anonymous_agents: true });

  test("serves the four tools on loopback, and nothing else", async () => {
    const server = await startServer({ cell: writeAnonymousCell() });
    const agent = await connectAgent(server.url);

    expect((await agent.propose(buildJointMove(0.2))).data.proposal.requested_by).toBe("agent:anonymous");
    expect(await sendRawRequest(`${server.url}/v1/pending`, {})).toMatchObject(buildErrorReply(401, "unauthorized"));

    const badToken = await sendRawRequest(`${server.url}/mcp`, { headers: buildJsonHeaders("hp_unknown") }, LIST_TOOLS);
    expect(badToken).toMatchObject(buildErrorReply(401, "unauthorized"));
  });

  test("still requires a token behind a proxy, and accepts only the public host and origin", async () => {
    const publicUrl = "https://gate.example";
    const earlier = await startServer();
    await earlier.kill();

    const args = ["--port", new URL(earlier.url).port, "--public-url", publicUrl];
    const server = await startServer({ cell: writeAnonymousCell(), args });
    expect(server.url).toBe(publicUrl);

    const sendViaProxy = (path: string, extraHeaders: object, body?: string) =>
      sendRawRequest(earlier.url + path, { headers: { host: "gate.example", ...extraHeaders } }, body);
    const ana = buildJsonHeaders(server.tokens.ana);
    expect(await sendViaProxy("/mcp", buildJsonHeaders(), LIST_TOOLS)).toMatchObject(
      buildErrorReply(401, "unauthorized"),
    );
    expect((await sendViaProxy("/v1/pending", { ...ana, origin: publicUrl })).status).toBe(200);
    expect((await sendViaProxy("/v1/pending", { ...ana, origin: "http://gate.example" })).status).toBe(403);
  });
});

describe("TLS", () => {
  test("is served with the operator's certificate, which the command line checks", async () => {
    const extensions = [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }];
    const pair = await generate([{ name: "commonName", value: "test" }], { algorithm: "sha256", extensions });
    const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(createTempDirectory(), name));
    writeFileSync(cert, pair.cert);
    writeFileSync(key, pair.private);

    const server = await startServer({ args: ["--tls-cert", cert, "--tls-key", key] });
    expect(server.url).toMatch(/^https:/);

    const env = { HOLDPOINT_URL: server.url, HOLDPOINT_TOKEN: server.tokens.ana };
    expect(await runCli(["status"], { env })).toMatchObject({ status: 2, stderr: expect.stringMatching(/certif/) });
    expect((await runCli(["status"], { env: { ...env, NODE_EXTRA_CA_CERTS: cert } })).stdout).toContain("idle");
  });

  test.each([
    [["--host", "0.0.0.0"], "needs TLS"],
    [["--host", "0.0.0.0", "--public-url", "http://gate.example"], "https://"],
    [["--tls-cert", "cert.pem"], "--tls-key"],
    [["--tls-cert", "missing.pem", "--tls-key", "missing.pem"], "missing.pem"],
  ])("`up %j` is refused before anything is written", async (args, cause) => {
    const cwd = createTempDirectory();

    const result = await runCli(["up", writeCell(), "--port", "0", ...args], { cwd });
    expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) });
    expect(readdirSync(cwd)).toEqual([]);
  });
});
