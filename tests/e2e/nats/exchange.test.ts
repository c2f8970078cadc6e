import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { connect } from "@nats-io/transport-node";
import { expect, it } from "vitest";
import { RpcEndpoint } from "../../../src/nats/rpc-endpoint.js";
import { registerCleanup } from "../../support/cleanup.js";
import { pollValue, startUnauthenticatedServer } from "../../support/cluster.js";

async function startExchanges(answers: Record<string, (request, signal) => Promise<unknown>>) {
  const { url } = await startUnauthenticatedServer([]);
  const nodes: Record<string, RpcEndpoint> = {};

  for (const [node, answer] of Object.entries({ ...answers, caller: async () => null })) {
    const connection = await connect({ servers: url });
    nodes[node] = new RpcEndpoint(connection, node, answer, (message) => expect.unreachable(message));
    await connection.flush();
    registerCleanup(() => connection.close());
    registerCleanup(() => nodes[node].close());
  }
  return nodes;
}

it("delivers a reply that exceeds max_payload", async () => {
  const { caller } = await startExchanges({ owner: async (count) => "é漢".repeat(count) });

  const result = await caller.request("owner", 700_000);

  expect(result.reply === "é漢".repeat(700_000)).toBe(true);
});

it("waits while the other node is working, and distinguishes a closed node from an unreachable one", async () => {
  const { caller, closing } = await startExchanges({
    slow: () => delay(3500, "done"),
    closing: async () => new Promise(() => closing.close()),
  });

  const results = await Promise.all(["slow", "closing", "absent"].map((node) => caller.request(node, {})));

  expect(results).toEqual([{ reply: "done" }, "unanswered", "undelivered"]);
});

it("delivers a request that exceeds max_payload", async () => {
  const { caller } = await startExchanges({ owner: async (text) => text === "é漢".repeat(700_000) });

  expect(await caller.request("owner", "é漢".repeat(700_000))).toEqual({ reply: true });
});

it("aborts a request that its caller cancels, and still delivers the reply", async () => {
  const controller = new AbortController();
  const { caller } = await startExchanges({
    owner: (_, signal) => {
      controller.abort();
      return once(signal, "abort").then(() => "aborted");
    },
  });

  expect(await caller.request("owner", {}, controller.signal)).toEqual({ reply: "aborted" });
  expect(await caller.request("owner", {}, controller.signal)).toBe("undelivered");
});

it("aborts a request whose caller has gone", async () => {
  const received = Promise.withResolvers<AbortSignal>();
  const { caller } = await startExchanges({ owner: (_, signal) => new Promise(() => received.resolve(signal)) });
  void caller.request("owner", {});
  const signal = await received.promise;

  caller.close();

  await pollValue(() => signal.aborted).toBe(true);
});
