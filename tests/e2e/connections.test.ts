import { once } from "node:events";
import { connect } from "node:net";
import { beforeAll, expect, test } from "vitest";
import { buildJointMove } from "../support/cells.js";
import { registerCleanup } from "../support/cleanup.js";
import { type Server, startServer } from "../support/server.js";
import { buildJsonHeaders } from "../support/server-http.js";

let server: Server;

beforeAll(async () => {
  server = await startServer();
});

async function openSocket(text: string) {
  const socket = connect(Number(new URL(server.url).port), "127.0.0.1");
  registerCleanup(() => socket.destroy());
  await once(socket, "connect");
  socket.write(text);
  return socket;
}

test("a stop is served among hundreds of idle and slow connections", async () => {
  const head = `POST /v1/propose HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer ${server.tokens.ben}\r\n`;
  const partialRequests = ["", head, `${head}Content-Type: application/json\r\nContent-Length: 1000\r\n\r\n{`];
  const sockets = await Promise.all(Array.from({ length: 450 }, (_, index) => openSocket(partialRequests[index % 3])));

  expect(await server.ana.stop()).toMatchObject({ held: true, recorded: true });
  expect(sockets.filter(({ destroyed }) => destroyed)).toEqual([]);

  for (const socket of sockets) socket.destroy();
  expect(await server.ana.clear()).toEqual({ stopped: false });
  expect(server.output.stderr).not.toContain("request failed");
});

test("a stop does not queue behind a burst of proposals, whose excess is refused", async () => {
  const burst = Array.from({ length: 300 }, () =>
    server.requestV1("propose", buildJointMove(-1.5, { preview_only: true }), server.tokens.ben),
  );
  await Promise.any(burst.map(async (reply) => expect((await reply).status).toBe(429)));

  expect(await server.ana.stop()).toMatchObject({ held: true, recorded: true });
  expect(new Set((await Promise.all(burst)).map(({ status }) => status))).toContain(423);
  await server.ana.clear();
});

test.each([
  ["with no token", "/v1/approve", undefined, 401],
  ["over the limit", "/v1/approve", "ana", 413],
  ["over the limit, to a tool", "/mcp", "agent", 413],
  ["to no route", "/v1/launch", "ana", 404],
])("a large body sent %s gets its refusal, not a reset", async (_, path, tokenName, status) => {
  const bytes = Buffer.alloc(8_000_000, " ");
  const request = { method: "POST", headers: buildJsonHeaders(server.tokens[tokenName]), duplex: "half" };

  for (const body of [bytes, new Blob([bytes]).stream()]) {
    const response = await fetch(server.url + path, { ...request, body });
    expect(response.status).toBe(status);
    expect(await response.json()).toHaveProperty("error.code");
  }
});
