import { expect, test } from "vitest";
import { startBridge } from "../../dist/src/index.js";
import { connectAgent } from "../support/agents.js";
import { buildJointMove, writeCell } from "../support/cells.js";
import { registerCleanup } from "../support/cleanup.js";
import { runMove } from "../support/server.js";

test("a subscriber and a process log that throw do not stop the source", async () => {
  const messages: string[] = [];
  const onTrouble = (_: object, message: string) => {
    messages.push(message);
    throw new Error("the logger failed");
  };
  const bridge = await startBridge(writeCell(), { pace: "max", onTrouble });
  registerCleanup(bridge.close);
  bridge.subscribe(() => {
    throw new Error("the subscriber failed");
  });

  const [ana, ben] = [await bridge.operator("person:ana"), await bridge.operator("person:ben")];
  expect(await runMove({ ana, ben } as never, buildJointMove(0.1))).toMatchObject({ code: "verified" });
  expect(messages[0]).toContain("the subscriber failed");
});

test("an embedded bridge serves any client, and leaves its host's Request and Response as they were", async () => {
  const before = [Request, Response];
  const bridge = await startBridge(writeCell(), { pace: "max" });
  registerCleanup(bridge.close);

  expect([Request, Response]).toEqual(before);
  expect(await fetch(bridge.url)).toSatisfy((page) => page instanceof Response && page.ok);

  for (const sdk of ["1.x", "2.x"] as const) {
    const agent = await connectAgent(bridge.url, await bridge.token("agent:bot"), { sdk });
    expect(await agent.propose(buildJointMove(0.1))).toMatchObject({ ok: true });
  }

  const viewer = await bridge.operator("person:vic", "viewer");
  const { pending } = await viewer.pending();
  const { proposal_id, digest } = pending[0];
  await expect(viewer.approve({ proposal_id, digest })).rejects.toMatchObject({ code: "forbidden" });
});
