import { once } from "node:events";
import { createServer } from "node:http";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test, vi } from "vitest";
import { parseWebhookTarget, WebhookNotifier } from "../../../src/api/webhook.js";
import { MAX_QUEUED_NOTIFICATIONS } from "../../../src/api/webhook-delivery.js";
import { registerCleanup } from "../../support/cleanup.js";

const SECRET = `whsec_${Buffer.alloc(24, 1).toString("base64")}`;
const buildStopEvent = (seq: number) => ({
  type: "stop_latched",
  source: "arm",
  seq,
  at: 0,
  stop_id: "s",
  by: "monitor",
  code: "vel",
  message: "",
});

const buildProposedEvent = (seq: number, expires_at = Date.now() / 1000 + 300) => ({
  type: "proposed",
  source: "arm",
  seq,
  at: 0,
  proposal: { command: "set_position_target", targets: [{ target: "a", value: 1, unit: "rad" }], expires_at },
});
const POLL_OPTIONS = { timeout: 60_000 };

/** `getStatus` returns the HTTP status for the nth request, or `undefined` to send no response. */
async function startWebhookServer(getStatus: (count: number) => number | undefined, headers = {}) {
  const [ids, errors, receivedAtMs] = [[], [], []];
  const server = createServer((request, response) => {
    const status = getStatus(ids.push(request.headers["webhook-id"]));
    receivedAtMs.push(Date.now());
    if (status) response.writeHead(status, headers).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const receiver = parseWebhookTarget(`http://127.0.0.1:${server.address().port}/`, SECRET);
  const webhook = new WebhookNotifier(receiver, { org_id: "lab", origin: "http://127.0.0.1" }, (message) =>
    errors.push(message),
  );
  registerCleanup(() => {
    webhook.close();
    server.close().closeAllConnections();
  });
  return { webhook, ids, errors, receivedAtMs };
}

test("a failed delivery is retried with the same id, in order", async () => {
  const { webhook, ids } = await startWebhookServer((count) => (count === 1 ? 503 : 204));
  webhook.handleEvents([buildStopEvent(1), buildStopEvent(2)]);
  await expect.poll(() => ids, POLL_OPTIONS).toEqual(["lab:arm:1:0", "lab:arm:1:0", "lab:arm:2:0"]);
});

test("an event that reuses a sequence number after a restore has a new id", async () => {
  const { webhook, ids } = await startWebhookServer(() => 204);
  webhook.handleEvents([buildStopEvent(1), { ...buildStopEvent(1), at: 5000 }]);
  await expect.poll(() => ids, POLL_OPTIONS).toEqual(["lab:arm:1:0", "lab:arm:1:5000"]);
});

test("an unanswered request times out, even after a garbage collection", async () => {
  setFlagsFromString("--expose-gc");
  const { webhook, ids } = await startWebhookServer((count) => (count === 1 ? runInNewContext("gc")() : 204));
  webhook.handleEvents([buildStopEvent(1)]);
  await expect.poll(() => ids, POLL_OPTIONS).toEqual(["lab:arm:1:0", "lab:arm:1:0"]);
});

test("a full queue drops its oldest unsent notification and reports it", async () => {
  const { webhook, ids, errors } = await startWebhookServer(() => 204);
  webhook.handleEvents(Array.from({ length: MAX_QUEUED_NOTIFICATIONS + 1 }, (_, index) => buildStopEvent(index + 1)));

  await expect.poll(() => ids.slice(0, 2), POLL_OPTIONS).toEqual(["lab:arm:1:0", "lab:arm:3:0"]);
  expect(errors).toEqual([expect.stringContaining("dropped")]);
});

test("410 disables the receiver, and each queued notification is reported", async () => {
  const { webhook, ids, errors } = await startWebhookServer(() => 410);
  webhook.handleEvents([buildStopEvent(1), buildStopEvent(2)]);
  await expect
    .poll(() => errors, POLL_OPTIONS)
    .toEqual([
      expect.stringContaining("410 Gone"),
      "webhook lab:arm:1:0 was not delivered: HTTP 410",
      "webhook lab:arm:2:0 was not delivered: HTTP 410",
    ]);

  using fetchSpy = vi.spyOn(globalThis, "fetch");
  webhook.handleEvents([buildStopEvent(3), buildProposedEvent(4)]);
  expect(fetchSpy).not.toHaveBeenCalled();
  expect(ids).toEqual(["lab:arm:1:0"]);
});

test.each([
  ["seconds", () => "2"],
  ["a date", (atMs: number) => new Date(atMs + 3000).toUTCString()],
])("Retry-After in %s delays the retry, and notifications of the other type", async (_, formatHeader) => {
  const startMs = Date.now();
  const headers = { "retry-after": formatHeader(startMs) };
  const { webhook, ids, errors, receivedAtMs } = await startWebhookServer(
    (count) => (count === 1 ? 503 : 204),
    headers,
  );
  // It has expired, so its failure is reported as soon as the response has been read.
  webhook.handleEvents([buildProposedEvent(1, 0)]);
  await expect.poll(() => errors, POLL_OPTIONS).toEqual(["webhook lab:arm:1:0 was not delivered: HTTP 503"]);

  webhook.handleEvents([buildStopEvent(2), buildProposedEvent(3)]);
  await expect.poll(() => ids, POLL_OPTIONS).toHaveLength(3);
  expect(Math.min(...receivedAtMs.slice(1))).toBeGreaterThanOrEqual(startMs + 2000);
});

test("a notification that keeps failing lets later ones pass, and is sent again at shutdown", async () => {
  const { webhook, ids, errors } = await startWebhookServer((count) => (count <= 3 ? 500 : 204));
  webhook.handleEvents([buildStopEvent(1), buildStopEvent(2)]);
  await expect.poll(() => ids.slice(2), POLL_OPTIONS).toEqual(["lab:arm:1:0", "lab:arm:2:0"]);

  webhook.close();
  await expect.poll(() => ids.slice(4), POLL_OPTIONS).toEqual(["lab:arm:1:0"]);
  expect(errors).toEqual(["webhook lab:arm:1:0 has failed 3 times and will be retried: HTTP 500"]);
});

test("a shutdown reports each notification that it could not deliver", async () => {
  const { webhook, errors } = await startWebhookServer(() => undefined);
  webhook.handleEvents([buildStopEvent(1), buildStopEvent(2)]);
  webhook.close();
  await expect
    .poll(() => errors, POLL_OPTIONS)
    .toEqual([
      expect.stringContaining("lab:arm:1:0 was not delivered"),
      "webhook lab:arm:2:0 was not delivered: the server shut down",
    ]);
});

test("a remote receiver needs https, and a secret must be long enough", () => {
  expect(() => parseWebhookTarget("http://receiver.invalid/", SECRET)).toThrow("https");
  expect(() => parseWebhookTarget("https://receiver.invalid/", "whsec_c2hvcnQ=")).toThrow("24 random bytes");
});
