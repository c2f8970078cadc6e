import { expect, test } from "vitest";
import { ReplyCache } from "../../../src/bridge/reply-cache.js";
import { AGENT, ANA, BridgeHarness, buildMoveArgs, expectOk } from "../../support/bridge-harness.js";

test("an observation is rebuilt after any event, and cached per requester", async () => {
  const harness = await BridgeHarness.start();
  const observe = async (by) => expectOk(await harness.callGate("observe", by));
  const first = await observe(AGENT);
  expect(await observe(AGENT)).toBe(first);

  const { proposal_id } = await harness.propose(buildMoveArgs(0.3));

  expect((await observe(AGENT)).proposals).toMatchObject([{ proposal_id }]);
  expect((await observe(ANA)).proposals).toEqual([]);
  expect(first.proposals).toEqual([]);
});

test("a cached reply is deeply frozen", () => {
  const reply = new ReplyCache().getOrBuild(1, "agent:a", () => ({ entities: [{ pos: 1, vel: null }] }));

  expect(() => Object.assign(reply.entities[0], { pos: 2 })).toThrow(TypeError);
});

test("the cache holds the replies of at most 64 requesters", () => {
  const replies = new ReplyCache();
  const getReply = (requester) => replies.getOrBuild(1, `agent:${requester}`, () => ({}));
  const first = getReply(0);

  for (let requester = 1; requester < 64; requester++) getReply(requester);
  expect(getReply(0)).toBe(first);
  getReply(64);
  expect(getReply(0)).not.toBe(first);
});

test("a reply that depends on more than the log bypasses the cache", async () => {
  const harness = await BridgeHarness.start();
  const observe = async (args = {}) => expectOk(await harness.callGate("observe", AGENT, args));
  const { proposal_id } = await harness.propose(buildMoveArgs(0.3));
  await observe();

  expect((await observe({ proposal_id })).proposal).toMatchObject({ proposal_id });
  expect((await observe({ window_s: 1 })).window).toBeDefined();

  harness.bridge.terminate({ cause: "ownership_lost", message: "Another node has it." });
  expect((await observe()).state).toBe("offline");
});
