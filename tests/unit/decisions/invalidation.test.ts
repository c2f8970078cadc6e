import { expect, test } from "vitest";
import { decideExpiry, decideStops } from "../../../src/decisions/invalidation.js";
import { ANA, BEN, BridgeHarness } from "../../support/bridge-harness.js";
import { createStop } from "../../support/orders.js";

test("a proposal expires by itself after its TTL, and a newer one stays pending", async () => {
  const harness = await BridgeHarness.start({ policy: { proposal_ttl_s: 2 } });
  const older = await harness.propose(0.1);
  await harness.advanceClock(1000);
  const newer = await harness.propose(0.1);
  await harness.advanceClock(1500);

  expect(harness.getProposalStatus(older)).toMatchObject({
    code: "expired",
    message: "It was not approved in time. Observe and propose again.",
  });
  expect(harness.getProposalStatus(newer)?.state).toBe("proposed");
});

test("a clock that is set back by more than 5 s expires pending proposals, but not later ones", async () => {
  const harness = await BridgeHarness.start();
  await harness.propose(0.1);
  const now = harness.clock.getTimeMs();
  expect([5000, 5001].map((backMs) => decideExpiry(harness.state, now - backMs).length)).toEqual([0, 1]);

  const other = await BridgeHarness.start();
  other.clock.shiftWallClock(-60_000);
  await other.propose(0.1);
  expect(decideExpiry(other.state, other.clock.getTimeMs())).toEqual([]);
});

test("a proposal expires even when another event was the first to find the clock set back", async () => {
  const harness = await BridgeHarness.start();
  const proposalRef = await harness.propose(0.1);
  harness.clock.shiftWallClock(-60_000);
  await harness.callGate("stop", ANA);

  expect(harness.getEventTypes(3)).toEqual(["stop_latched", "refused"]);
  expect(harness.getProposalStatus(proposalRef)?.code).toBe("expired");
});

test("stops are each latched, and revoke every approval, but leave other proposals pending", async () => {
  const harness = await BridgeHarness.start({ policy: { approvals: 2 } });
  const [endorsed] = [await harness.propose(0.1), await harness.propose(0.2)];
  await harness.approve(endorsed, BEN);
  const stops = [createStop("s1"), { ...createStop("s2"), by: "person:ben" }];

  expect(decideStops(harness.state, [])).toEqual([]);
  expect(decideStops(harness.state, stops)).toEqual([
    ...stops.map((stop) => ({ type: "stop_latched", ...stop })),
    {
      type: "refused",
      proposal_id: endorsed.proposal_id,
      refusal: { code: "revoked", message: "Its approval was taken back by a stop from person:ana." },
    },
  ]);
});
