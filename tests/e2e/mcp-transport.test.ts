import { beforeAll, describe, expect, test } from "vitest";
import { MAX_WAITS_PER_REQUESTER } from "../../src/bridge/call-limiter.js";
import { type Agent, connectAgent } from "../support/agents.js";
import { buildJointMove } from "../support/cells.js";
import { type Server, startServer } from "../support/server.js";
import { buildJsonHeaders, sendRawRequest } from "../support/server-http.js";

const POLL_OPTIONS = { timeout: 30_000 };

let server: Server;
let proposal_id: string;

beforeAll(async () => {
  server = await startServer();
  const agent = await connectAgent(server.url, server.tokens.agent);
  ({ proposal_id } = (await agent.propose(buildJointMove(0.2))).data.proposal);
});

function startWait({ client }: Agent, sdk: string, args: object, options: object) {
  const params = { name: "physical_get_observation", arguments: { proposal_id, wait_s: 90, ...args } };
  return sdk === "1.x" ? client.callTool(params, undefined, options) : client.callTool(params, options);
}

/** Uses every wait that `token` may have, abandons them, and expects that it can wait again. */
async function expectWaitsFreed(
  token: string,
  wait: (signal: AbortSignal) => Promise<unknown>,
  abandon?: () => unknown,
) {
  const prober = await connectAgent(server.url, token);
  const probeWait = async () => (await prober.observe({ proposal_id, wait_s: 0.001 })).error?.code ?? "accepted";
  const controllers = Array.from({ length: MAX_WAITS_PER_REQUESTER + 1 }, () => new AbortController());

  // The only call that can end is the one over the limit.
  await Promise.race(controllers.map(({ signal }) => wait(signal).catch(() => {})));
  expect(await probeWait()).toBe("overloaded");

  if (abandon) await abandon();
  else for (const controller of controllers) controller.abort();
  const countAccepted = async () => {
    const waits = controllers.slice(1).map(() => prober.observe({ proposal_id, wait_s: 0.3 }));
    return (await Promise.all(waits)).filter(({ ok }) => ok).length;
  };
  await expect.poll(countAccepted, POLL_OPTIONS).toBe(MAX_WAITS_PER_REQUESTER);
}

describe.each([
  ["1.x", "http"],
  ["2.x", "http"],
  ["1.x", "stdio"],
  ["2.x", "stdio"],
] as const)("the official %s client over %s", (sdk, transport) => {
  const connect = () => connectAgent(server.url, server.tokens.agent, { sdk, transport });

  test("frees its waits by cancelling them", async () => {
    const agent = await connect();
    await expectWaitsFreed(server.tokens.agent, (signal) => startWait(agent, sdk, {}, { signal }));
  });

  test("frees its waits by disconnecting, with or without progress", async () => {
    const agent = await connect();
    let callCount = 0;
    const wait = () => startWait(agent, sdk, {}, callCount++ % 2 ? { onprogress() {} } : {});
    await expectWaitsFreed(server.tokens.agent, wait, () => agent.client.close());
  });

  test("receives progress during a wait, and then the result", async () => {
    const agent = await connect();
    const own = { proposal_id: (await agent.propose(buildJointMove(0.1))).data.proposal.proposal_id };
    const progress = [];
    const waiting = startWait(agent, sdk, own, { onprogress: (each) => progress.push(each.progress) });

    await expect.poll(() => progress.slice(0, 2), POLL_OPTIONS).toEqual([1, 2]);
    await server.ana.decline(own);
    expect((await waiting).structuredContent.data.proposal.code).toBe("declined");
  });
});

test("a disconnect frees the waits of /v1", async () => {
  const url = `${server.url}/v1/observation?proposal_id=${proposal_id}&wait_s=90`;
  await expectWaitsFreed(server.tokens.ana, (signal) =>
    fetch(url, { headers: buildJsonHeaders(server.tokens.ana), signal }),
  );
});

test("a cancellation spares the call with the same id from another client of the same token", async () => {
  const controller = new AbortController();
  const progress = [0, 0];
  const waits = [controller.signal, undefined].map(async (signal, index) => {
    const agent = await connectAgent(server.url, server.tokens.agent, { sdk: "1.x" });
    await startWait(agent, "1.x", {}, { signal, onprogress: () => progress[index]++ });
  });
  void Promise.allSettled(waits);
  await expect.poll(() => Math.min(...progress), POLL_OPTIONS).toBeGreaterThan(0);

  controller.abort();
  const expected = progress[1] + 2;
  await expect.poll(() => progress[1], POLL_OPTIONS).toBeGreaterThanOrEqual(expected);
});

test.each([
  ["truncated JSON", '{"jsonrpc":', 400, -32700],
  ["empty", "", 400, -32700],
  ["not UTF-8", Buffer.from([0x22, 0xff, 0x22]), 400, -32700],
  ["not JSON-RPC", "{}", 400, -32600],
  ["too large", " ".repeat(70_000), 413, -32600],
])("a body that is %s gets a JSON-RPC error", async (_, body, status, code) => {
  const headers = { ...buildJsonHeaders(server.tokens.agent), accept: "application/json, text/event-stream" };
  expect(await sendRawRequest(`${server.url}/mcp`, { headers }, body)).toMatchObject({
    status,
    body: { jsonrpc: "2.0", id: null, error: { code, message: expect.any(String) } },
  });
});

test("null and wait_for_previous are accepted over stdio, /v1 and the typed client's query", async () => {
  const input = buildJointMove(0.1, { source: null, speed: null, preview_only: true, wait_for_previous: false });
  const agent = await connectAgent(server.url, server.tokens.agent, { transport: "stdio" });

  expect((await agent.propose(input)).data.status).toBe("previewed");
  expect((await server.requestV1("propose", input)).body.status).toBe("previewed");
  expect(await server.ana.observe({ source: null, wait_s: null })).toMatchObject({ source_id: "arm" });
});

test("a tool call whose `arguments` is null has no arguments", async () => {
  const params = { name: "physical_list_sources", arguments: null };
  const message = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  const { body } = await sendRawRequest(
    `${server.url}/mcp`,
    { headers: buildJsonHeaders(server.tokens.agent) },
    message,
  );
  expect(body).toMatchObject({ result: { isError: false } });
});
