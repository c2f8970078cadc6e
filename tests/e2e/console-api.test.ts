import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Validator } from "@seriousme/openapi-schema-validator";
import { Webhook } from "standardwebhooks";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { createQueryService } from "../../dist/src/app/query-threads.js";
import { MAX_STREAMS_PER_IDENTITY } from "../../src/api/event-stream.js";
import { OperatorClient } from "../../src/client/operator-client.js";
import { MemoryLog } from "../../src/log/memory-log.js";
import { buildArmSource, buildJointMove, writeCell } from "../support/cells.js";
import { createTempDirectory, registerCleanup } from "../support/cleanup.js";
import { ROOT, runCli, spawnCli } from "../support/cli.js";
import { pollValue, startCluster } from "../support/cluster.js";
import { extractCodeBlocks, readRepositoryFile } from "../support/docs.js";
import { runMove, type Server, startServer } from "../support/server.js";
import { buildToolSource } from "../support/sources.js";

const POLL_OPTIONS = { timeout: 30_000 };
const JSON_BODY = { "content-type": "application/json" };

const EXAMPLES = join(ROOT, "examples");
const slide = {
  ...parse(readFileSync(join(EXAMPLES, "every-source.yaml"), "utf8")).sources.slide,
  adapter: join(EXAMPLES, "slide-adapter.mjs"),
};

let server: Server;

beforeAll(async () => {
  server = await startServer({ cell: writeCell({ arm: buildArmSource(), mill: buildToolSource(), slide }) });
});

const buildArmMove = (value: number) => buildJointMove(value, { source: "arm" });

describe("a session", () => {
  async function signIn() {
    const body = JSON.stringify({ token: server.tokens.ana });
    const response = await fetch(`${server.url}/v1/session`, { method: "POST", headers: JSON_BODY, body });
    const cookie = response.headers.get("set-cookie").split(";")[0];
    return { cookie, "holdpoint-session-key": (await response.json()).key };
  }
  const fetchStatus = async (headers: object, route = "v1/status", method = "GET") =>
    (await fetch(`${server.url}/${route}`, { method, headers: { ...headers } })).status;

  test("needs both its cookie and its key, from its own origin, and grants neither /mcp nor sign-in links", async () => {
    const { cookie, ...key } = await signIn();

    expect(await fetchStatus({ cookie, ...key })).toBe(200);
    expect(await fetchStatus({ cookie }, "v1/reset", "POST")).toBe(401);
    expect(await fetchStatus(key)).toBe(401);
    expect(await fetchStatus({ cookie, ...key, origin: "http://127.0.0.1:1" }, "v1/reset", "POST")).toBe(403);
    expect(await fetchStatus({ cookie, ...key }, "v1/sign-in-links", "POST")).toBe(403);
    expect(await fetchStatus({ cookie, ...key }, "mcp", "POST")).toBe(401);
  });

  test("is invalid on the server after sign-out", async () => {
    const session = await signIn();
    expect(await fetchStatus(session, "v1/session", "DELETE")).toBe(200);
    expect(await fetchStatus(session)).toBe(401);
  });
});

test("the page cannot be framed, runs only its own scripts, and serves no other file", async () => {
  const { headers } = await fetch(server.url);
  expect(headers.get("content-security-policy")).toMatch(
    /default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
  );
  expect(headers.get("content-security-policy")).not.toContain("unsafe");
  expect((await fetch(`${server.url}/assets/..%2F..%2Fpackage.json`)).status).toBe(404);
});

test("an agent's token is refused by every query endpoint", async () => {
  for (const route of ["events", "history", "session", "sources/arm/live", "proposals/prop_00010001/bundle"]) {
    expect((await server.requestV1(route, undefined, server.tokens.agent)).status).toBe(403);
  }
});

test("the event stream resumes from a cursor with nothing lost or repeated", async () => {
  const stream = server.ana.events();
  const { cursor } = (await stream.next()).value;
  await stream.return(undefined);

  const first = (await server.ana.status()).sources[0].seq + 1;
  await runMove(server, buildArmMove(-0.3));
  const last = (await server.ana.status()).sources[0].seq;

  const seqs: number[] = [];
  for await (const { events } of server.ana.events({ cursor })) {
    seqs.push(...events.filter(({ source }) => source === "arm").map(({ seq }) => seq));
    if (seqs.at(-1) === last) await server.ana.reset({ source: "arm" });
    if (seqs.at(-1) > last) break;
  }
  expect(seqs).toEqual(Array.from({ length: last - first + 2 }, (_, index) => first + index));
  await expect(server.ana.events({ cursor: "1.999999" }).next()).rejects.toThrow("past the end of this log");
});

test("the console page's example prints live events", async () => {
  const [code] = extractCodeBlocks(readRepositoryFile("docs/console.md"), "js");
  const env = { HOLDPOINT_URL: server.url, HOLDPOINT_TOKEN: server.tokens.viewer };
  const child = spawn(process.execPath, ["--input-type=module", "-e", code], { cwd: ROOT, env });
  registerCleanup(() => child.kill());

  const resetAndRead = () => server.ana.reset({ source: "arm" }).then(() => String(child.stdout.read()));
  await expect.poll(resetAndRead, { ...POLL_OPTIONS, interval: 500 }).toContain("arm episode_reset");
});

test("the stream limit is per identity, and closing a stream frees a slot", async () => {
  const client = new OperatorClient({ url: server.url, token: await server.createToken("person:many") });
  const streams = Array.from({ length: MAX_STREAMS_PER_IDENTITY }, () => client.events());
  await Promise.all(streams.map((stream) => stream.next()));
  const openAndClose = async (stream) => (await stream.next()) && (await stream.return()).done;

  await expect(openAndClose(client.events())).rejects.toMatchObject({ code: "overloaded" });
  expect(await openAndClose(server.ana.events())).toBe(true);
  await Promise.all(streams.map((stream) => stream.return(undefined)));
  await expect.poll(() => openAndClose(client.events()), POLL_OPTIONS).toBe(true);
});

test("the number of pending queries is bounded", async () => {
  const { runQuery } = createQueryService({ log: new MemoryLog(), subscribe: () => () => {} });
  const answers = await Promise.all(Array.from({ length: 65 }, () => runQuery("history", {})));

  expect(answers.filter(({ ok }) => !ok)).toMatchObject([{ error: { code: "overloaded" } }]);
  expect((await runQuery("history", {})).ok).toBe(true);
});

test("a move on a user's own adapter is traced with the running cell's code", async () => {
  const { proposal_id } = await runMove(server, buildJointMove(0.3, { source: "slide", target: "rail", unit: "m" }));
  const { real, divergence } = await server.ana.trace(proposal_id);

  expect(divergence).toBeNull();
  expect(real.values[0].at(-1)).toBeCloseTo(0.3, 1);
});

test("on NATS, a node that does not own the source accepts another node's sign-in link, and streams, searches and traces", async () => {
  const cell = await startCluster({ cell: writeCell({ arm: buildArmSource({ adapter: "builtin" }) }) });
  await cell.startAdapter();
  const owner = await cell.addNode();
  await owner.waitForState("idle");
  const other = await cell.addNode();
  await other.waitForState("idle");

  const code = (await owner.ana.signInLink()).url.split("/").at(-1);
  const browser = new OperatorClient({ url: other.url });
  await pollValue(() => browser.signIn({ code }).catch(() => undefined)).toMatchObject({ you: { id: "person:ana" } });
  await expect(browser.signIn({ code })).rejects.toThrow("has been used");

  const stream = other.ana.events();
  await stream.next();
  const { proposal_id } = await runMove(owner, buildJointMove(0.3));
  for await (const { events } of stream) if (events.some(({ type }) => type === "verified")) break;

  expect((await other.ana.history({ limit: 1 })).entries).toMatchObject([{ type: "verified", proposal_id }]);
  const { real } = await other.ana.trace(proposal_id);
  expect((await other.ana.live("arm")).poses[5]).toBeCloseTo(real.poses.at(-1)[5], 5);
});

test("a query for data that is not in the log returns not_found", async () => {
  const routes = [
    "proposals/prop_00019999/trace",
    "proposals/prop_00019999/bundle",
    "sources/no/live",
    "history?source=no",
  ];
  for (const route of [...routes, "sources/arm/refusals/1/trace", `models/${"0".repeat(64)}/geometry`]) {
    expect(await server.requestV1(route), route).toMatchObject({ status: 404, body: { error: { code: "not_found" } } });
  }
  expect((await server.requestV1("history?limit=0")).body.error.message).toBe("`limit` must be at least 1.");
});

test("the OpenAPI document is valid, and describes a real reply of every route", async () => {
  const document = await (await fetch(`${server.url}/v1/openapi.json`)).json();
  expect(await new Validator().validate(structuredClone(document))).toEqual({ valid: true });

  const untested = new Map<
    string,
    { method: string; path: string; responses: object; parameters?: { name: string }[] }
  >(
    Object.entries(document.paths).flatMap(([path, item]) =>
      Object.entries(item).map(([method, operation]) => [operation.operationId, { method, path, ...operation }]),
    ),
  );
  const operations = new Map(untested);

  const callOperation = async (name: string, input: object = {}, token = server.tokens.ana) => {
    const { method, path, responses } = operations.get(name);
    const rest = { ...input };
    const url = server.url + path.replace(/\{(\w+)\}/g, (_, key) => delete rest[key] && input[key]);
    const request = { method, headers: { ...JSON_BODY, authorization: `Bearer ${token}` } };
    const response = await (method === "post"
      ? fetch(url, { ...request, body: JSON.stringify(rest) })
      : fetch(`${url}?${new URLSearchParams(rest)}`, request));

    const { schema } = response.ok
      ? responses[200].content[response.headers.get("content-type")]
      : { schema: document.components.schemas.Error };
    if (response.ok) untested.delete(name);
    if (!schema) return response.arrayBuffer();

    const reply = name === "events" ? await readFirstMessage(response) : await response.json();
    expect(z.fromJSONSchema(schema).safeParse(reply).error?.issues, name).toBeUndefined();
    return reply;
  };

  const source = "arm";
  const submitProposal = async (value: number) =>
    (await callOperation("propose", buildArmMove(value), server.tokens.ben)).proposal.proposal_id;
  await callOperation("decline", { proposal_id: await submitProposal(0.1) });
  expect((await callOperation("propose", buildArmMove(1.2))).error.code).toBe("workspace");
  const [refusal] = (await callOperation("history", { kind: "refusal", limit: 1 })).entries;
  await callOperation("refusal", { source, seq: refusal.seq });

  await callOperation("disturb", { source, payload_kg: 0.2 });
  const proposal_id = await submitProposal(0.55);
  await callOperation("pending");
  await callOperation("approve", { proposal_id, digest: (await callOperation("show", { proposal_id })).digest });
  for (const name of ["apply", "trace", "bundle"]) await callOperation(name, { proposal_id });
  for (const name of ["stop", "clear", "envelope", "observe", "trend"]) await callOperation(name, { source });
  await callOperation("geometry", { model_sha256: (await callOperation("live", { source })).model_sha256 });
  expect((await callOperation("recover", { source })).error).toBeUndefined();
  await callOperation("change_tool", { source: "mill" });
  await callOperation("reset", { source });
  await callOperation("signIn", { token: server.tokens.ana });
  for (const name of ["status", "sources", "session", "signOut", "signInLink", "events", "openapi"])
    await callOperation(name);

  expect([...untested.keys()]).toEqual([]);
});

async function readFirstMessage({ body }: Response) {
  for await (const chunk of body) return JSON.parse(/^data: (.*)$/m.exec(Buffer.from(chunk).toString())[1]);
}

describe("up", () => {
  const secret = `whsec_${Buffer.alloc(32, 7).toString("base64")}`;
  const buildUpArgs = (...flags: string[]) => [
    "up",
    "--data",
    createTempDirectory(),
    "--port",
    "0",
    "--pace",
    "max",
    ...flags,
  ];

  test("refuses a webhook that would be unsigned or sent in plaintext", async () => {
    const receiver = createServer().listen(0, "127.0.0.1");
    await once(receiver, "listening");
    registerCleanup(() => receiver.close());
    const host = `127.0.0.1:${receiver.address().port}`;

    const unsigned = await runCli(buildUpArgs("--webhook", `http://${host}/`));
    expect(unsigned).toMatchObject({ status: 2, stderr: expect.stringContaining("HOLDPOINT_WEBHOOK_SECRET") });
    const plaintext = await runCli(buildUpArgs("--webhook", `ftp://${host}/`), {
      env: { HOLDPOINT_WEBHOOK_SECRET: secret },
    });
    expect(plaintext).toMatchObject({ status: 2, stderr: expect.stringContaining("https") });
  });

  test("runs the demo's agent, whose proposals and a stop are announced to a receiver that never answers", async () => {
    const notifications = [];
    const receiver = createServer(async (request) => {
      notifications.push(new Webhook(secret).verify(await text(request), request.headers));
    });
    await once(receiver.listen(0, "127.0.0.1"), "listening");
    registerCleanup(() => receiver.close().closeAllConnections());

    const flags = ["--demo-agent", "--webhook", `http://127.0.0.1:${receiver.address().port}/`];
    const running = spawnCli(buildUpArgs(...flags), { env: { HOLDPOINT_WEBHOOK_SECRET: secret } });
    const [, url] = await running.waitForOutput(/(http\S+)\/#\/sign-in\/\S+/);
    const client = new OperatorClient({ url, token: (await running.waitForOutput(/HOLDPOINT_TOKEN=(\S+)/))[1] });

    const approved: string[] = [];
    while (approved.length < 2) {
      await expect.poll(async () => (await client.pending()).pending, POLL_OPTIONS).toHaveLength(1);
      const [{ proposal_id, digest }] = (await client.pending()).pending;
      await client.approve({ proposal_id, digest });
      expect((await client.apply(proposal_id)).state).toBe("verified");
      approved.push(proposal_id);
    }
    expect((await client.history({ q: "agent:demo refused" })).entries).toMatchObject([{ dry_run: true }]);

    await client.stop({ reason: "Checking" });
    await expect
      .poll(() => notifications.find(({ type }) => type === "source.stopped")?.data.message, POLL_OPTIONS)
      .toBe("Checking");
    expect(notifications[0]).toMatchObject({
      type: "proposal.waiting",
      data: { link: `${url}/#/inbox/${approved[0]}` },
    });
    expect((await running.kill("SIGTERM")).status).toBe(0);
  });
});
