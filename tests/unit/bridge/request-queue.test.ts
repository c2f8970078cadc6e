import { expect, test } from "vitest";
import { MAX_QUEUED_PER_REQUESTER, type QueuedRequest, RequestQueue } from "../../../src/bridge/request-queue.js";
import type { Request } from "../../../src/events/requests.js";
import type { Identity } from "../../../src/events/values.js";
import { AGENT, ANA, BEN } from "../../support/bridge-harness.js";

function createRequest(by: Identity, kind: "propose" | "clear" | "reset"): QueuedRequest {
  return { context: { by, request: { kind, arguments: {} } as Request }, resolve: () => {} };
}

function createQueue(...requests: QueuedRequest[]) {
  const queue = new RequestQueue();
  for (const request of requests) expect(queue.enqueue(request)).toBe(true);
  return queue;
}

const isAlwaysReady = () => true;

test("operator actions have priority over proposals and over every agent request", () => {
  const requests = [
    createRequest(AGENT, "clear"),
    createRequest(ANA, "propose"),
    createRequest(ANA, "reset"),
    createRequest(BEN, "clear"),
  ];
  const queue = createQueue(...requests);

  expect(requests.map(() => requests.indexOf(queue.dequeue(isAlwaysReady) as QueuedRequest))).toEqual([2, 3, 0, 1]);
  expect(queue.dequeue(isAlwaysReady)).toBeUndefined();
});

test("a request that is not ready blocks only its requester in its own lane", () => {
  const proposal = createRequest(AGENT, "propose");
  const reset = createRequest(BEN, "reset");
  const queue = createQueue(createRequest(ANA, "clear"), createRequest(ANA, "reset"), proposal, reset);
  const dequeueExceptClear = () => queue.dequeue(({ context }) => context.request.kind !== "clear");

  expect(dequeueExceptClear()).toBe(reset);
  expect(dequeueExceptClear()).toBe(proposal);
  expect(dequeueExceptClear()).toBeUndefined();
});

test("a requeued request is its requester's first", () => {
  const [first, second, action] = [
    createRequest(AGENT, "clear"),
    createRequest(AGENT, "propose"),
    createRequest(ANA, "clear"),
  ];
  const queue = createQueue(second, action);
  queue.requeue(first);

  expect(queue.drain()).toEqual([action, first, second]);
  expect(queue.drain()).toEqual([]);
});

test("a full quota affects neither other requesters nor the other lane", () => {
  const queue = createQueue(...Array.from({ length: MAX_QUEUED_PER_REQUESTER }, () => createRequest(ANA, "propose")));

  expect(queue.enqueue(createRequest(ANA, "propose"))).toBe(false);
  expect(queue.enqueue(createRequest(AGENT, "propose"))).toBe(true);
  expect(queue.enqueue(createRequest(ANA, "clear"))).toBe(true);
});

test("requesters take turns", () => {
  const queue = createQueue(...[ANA, ANA, ANA, BEN, BEN, AGENT].map((by) => createRequest(by, "propose")));
  const order = Array.from({ length: 6 }, () => queue.dequeue(isAlwaysReady)?.context.by);

  expect(order).toEqual([ANA, BEN, AGENT, ANA, BEN, ANA]);
});

test("a lane that eight requesters have filled still takes another's first request", () => {
  const queue = createQueue(
    ...Array.from({ length: 512 }, (_, n) => createRequest({ ...AGENT, id: `agent:${n % 8}` }, "propose")),
  );

  expect([1, 2].map(() => queue.enqueue(createRequest(AGENT, "propose")))).toEqual([true, false]);
});

test("a lane holds 512 requests", () => {
  const queue = createQueue(
    ...Array.from({ length: 512 }, (_, n) => createRequest({ ...AGENT, id: `agent:${n}` }, "propose")),
  );

  expect(queue.enqueue(createRequest(AGENT, "propose"))).toBe(false);
  expect(queue.enqueue(createRequest(ANA, "clear"))).toBe(true);
});

test("a queue is empty only when both lanes are", () => {
  const queue = new RequestQueue();
  const emptiness = ["propose", "reset"].map((kind) => {
    queue.enqueue({ context: { by: ANA, request: { kind, arguments: {} } } } as never);
    return queue.isEmpty;
  });

  expect([new RequestQueue().isEmpty, ...emptiness]).toEqual([true, false, false]);
});
