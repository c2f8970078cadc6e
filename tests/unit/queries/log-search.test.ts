import { setImmediate } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { SourceState } from "../../../src/projections/source-state.js";
import { findProposal, findProposedEvent, rebuildSeenObservation } from "../../../src/queries/log-search.js";
import {
  AGENT,
  ANA,
  BridgeHarness,
  buildMoveArgs,
  expectOk,
  openBuiltinModel,
  type ProposalRef,
} from "../../support/bridge-harness.js";

/** Returns a copy of the harness's state with no ended proposals. */
function evictEndedProposals({ state }: BridgeHarness): SourceState {
  const saved = JSON.parse(state.toCheckpoint());
  return SourceState.fromCheckpoint(JSON.stringify({ ...saved, proposals: { ...saved.proposals, ended: [] } }));
}

/** Counts the stored events that are read from now on. */
function countReads({ log }: BridgeHarness) {
  const read = log.read.bind(log);
  const count = { events: 0 };
  log.read = async function* (...range) {
    for await (const batch of read(...range)) {
      for (const stored of batch) {
        count.events++;
        yield [stored];
      }
    }
  };
  return count;
}

test("a live proposal and the last ended one need no log read, and a recent one only its proposed event", async () => {
  const harness = await BridgeHarness.start();
  const ran = await harness.startMove(0.2);
  await harness.runUntilEnded(ran);
  const last = await harness.runMove(0.1);
  const waiting = await harness.propose(0.3);
  const reads = countReads(harness);
  const [first, second, third] = harness.getEvents("proposed");

  expect(await findProposal(harness.log, harness.state, waiting.proposal_id)).toMatchObject({ proposedEvent: third });
  expect(await findProposal(harness.log, harness.state, last.proposal_id)).toMatchObject({
    proposedEvent: second,
    status: last,
  });
  expect(reads.events).toBe(0);
  expect(await findProposal(harness.log, harness.state, ran.proposal_id)).toEqual({
    proposedEvent: first,
    status: harness.getProposalStatus(ran),
  });
  expect(reads.events).toBe(2);
});

test("an evicted proposal is rebuilt from the log with the same status", async () => {
  const harness = await BridgeHarness.start();
  const proposals = [await harness.propose(0.1), await harness.propose(0.2), await harness.propose(0.3)] as [
    ProposalRef,
    ProposalRef,
    ProposalRef,
  ];
  // Other events then name the second proposal, or contain its id in a string.
  await harness.approve({ ...proposals[1], digest: "wrong" });
  await harness.callGate("decline", ANA, {
    proposal_id: proposals[0].proposal_id,
    note: `"proposal_id":"${proposals[1].proposal_id}"`,
  });
  await harness.approve(proposals[1]);
  await harness.runUntilEnded(proposals[1]);

  for (const [index, proposal] of proposals.entries()) {
    const found = await findProposal(harness.log, evictEndedProposals(harness), proposal.proposal_id);
    expect(found?.proposedEvent).toEqual(harness.getEvents("proposed")[index]);
    expect(found?.status).toEqual(harness.getProposalStatus(proposal));
  }
  expect(proposals.map((proposal) => harness.getProposalStatus(proposal)?.code)).toEqual([
    "declined",
    "verified",
    "stale",
  ]);
  expect(await findProposal(harness.log, evictEndedProposals(harness), "prop_00010004")).toBeUndefined();
});

test("rebuilding a proposal reads no further than its end", async () => {
  const harness = await BridgeHarness.start();
  const proposalRef = await harness.propose(0.1);
  await harness.callGate("decline", ANA, { proposal_id: proposalRef.proposal_id });
  for (let count = 0; count < 60; count++) await harness.callGate("reset", ANA);
  const reads = countReads(harness);

  await findProposedEvent(harness.log, "arm", proposalRef.proposal_id, harness.state.data.seq);
  const searchReadCount = reads.events;
  await findProposal(harness.log, evictEndedProposals(harness), proposalRef.proposal_id);
  expect(reads.events).toBe(2 * searchReadCount + 1);
});

test("binary search finds every proposed event in fewer than 10 reads", async () => {
  const harness = await BridgeHarness.start({ policy: { max_pending_per_requester: 50 } });
  for (let count = 0; count < 24; count++) {
    await harness.propose(0.01);
    if (count % 5 === 0) await harness.callGate("propose", AGENT, buildMoveArgs(9));
  }
  const proposedEvents = harness.getEvents("proposed");
  const reads = countReads(harness);

  for (const { proposal_id, seq } of proposedEvents) {
    reads.events = 0;
    expect((await findProposedEvent(harness.log, "arm", proposal_id, harness.state.data.seq))?.seq).toBe(seq);
    expect(reads.events).toBeLessThan(10);
    expect((await findProposedEvent(harness.log, "arm", proposal_id, seq))?.seq).toBe(seq);
    expect(await findProposedEvent(harness.log, "arm", proposal_id, seq - 1)).toBeUndefined();
  }
  expect(await findProposedEvent(harness.log, "arm", "prop_00010000", harness.state.data.seq)).toBeUndefined();
  expect(await findProposedEvent(harness.log, "arm", "prop_00020003", harness.state.data.seq)).toBeUndefined();
});

test("the observation that a requester saw is rebuilt, whether at home, in motion, at rest or after a reset", async () => {
  const harness = await BridgeHarness.start({ pace: 1 });
  const served: { seen: Parameters<typeof rebuildSeenObservation>[2]; observation: object }[] = [];
  const recordObservation = async () => {
    const { seq, description_seq } = harness.state.machine.observed;
    served.push({
      seen: { at: 0, seq, description_seq },
      observation: expectOk(await harness.callGate("observe", AGENT)),
    });
  };

  await recordObservation();
  const proposalRef = await harness.startMove(0.3);
  await harness.advanceClock(350);
  await recordObservation();
  await harness.runUntilEnded(proposalRef);
  await recordObservation();
  await harness.callGate("reset", ANA);
  await recordObservation();

  for (const { seen, observation } of served) {
    expect(observation).toMatchObject(await rebuildSeenObservation(harness.log, harness.state, seen));
  }
});

test("a description_seq that is not a runner_attached event is reported as a corrupt log", async () => {
  const harness = await BridgeHarness.start();

  await expect(
    rebuildSeenObservation(harness.log, harness.state, { at: 0, seq: 2, description_seq: 1 }),
  ).rejects.toThrow("The log of arm is broken at event 1: its type is source_started; expected runner_attached.");
});

test("an observation of an earlier model is rebuilt with that model's description", async () => {
  const harness = await BridgeHarness.start();
  const { seq, description_seq } = harness.state.machine.observed;
  await harness.close();
  await harness.restart({ opened: await openBuiltinModel("arm2") });

  expect(
    (await rebuildSeenObservation(harness.log, harness.state, { at: 0, seq, description_seq })).entities,
  ).toHaveLength(1);
});

test.each(["prop_00019999", "prop_00020001"])("%s, which the source never issued, causes no log read", async (id) => {
  const harness = await BridgeHarness.start();
  await harness.runMove(0.2);
  const reads = countReads(harness);

  expect([await findProposal(harness.log, harness.state, id), reads.events]).toEqual([undefined, 0]);
});

test("a proposal that precedes an excerpt is not found in it", async () => {
  const harness = await BridgeHarness.start();
  const { proposal_id } = await harness.runMove(0.2);
  await harness.runMove(0.1);
  const { seq } = harness.state.proposals.findEntry(proposal_id);
  const excerpt = Object.assign(Object.create(harness.log), { getOrigin: () => ({ seq }) });

  expect(await findProposal(excerpt, harness.state, proposal_id)).toBeUndefined();
});

describe("a long log with few proposals", () => {
  /** Records two proposals, each between runs of 150 resets. */
  async function recordSparseLog(checkpointInterval: number) {
    const harness = await BridgeHarness.start({ checkpointInterval });
    for (let count = 1; count <= 450; count++) {
      await harness.callGate("reset", ANA);
      if (count === 150 || count === 300) await harness.propose(0.1);
    }
    const findEvent = (id: string) => findProposedEvent(harness.log, "arm", id, harness.state.data.seq);
    return { harness, findEvent, proposedEvents: harness.getEvents("proposed") };
  }

  test("is searched through its checkpoints, in a few intervals of reads", async () => {
    const { harness, findEvent, proposedEvents } = await recordSparseLog(10);
    const reads = countReads(harness);

    expect(proposedEvents).toHaveLength(2);
    for (const event of proposedEvents) {
      reads.events = 0;
      expect(await findEvent(event.proposal_id)).toEqual(event);
      expect(reads.events).toBeLessThan(30);
    }
    expect(await findEvent("prop_00010003")).toBeUndefined();
  });

  test.each([undefined, Buffer.from("{}")])("is still searched if every checkpoint reads as %s", async (blob) => {
    const { harness, findEvent, proposedEvents } = await recordSparseLog(10);
    harness.log.getBlob = async () => blob;

    for (const event of proposedEvents) expect(await findEvent(event.proposal_id)).toEqual(event);
  });

  test("yields to the event loop, even if the store does not", async () => {
    const { harness, findEvent } = await recordSparseLog(2000);
    const read = harness.log.read.bind(harness.log);
    harness.log.read = async function* (...range) {
      for await (const batch of read(...range))
        yield batch.map((stored) => ({ ...stored, text: stored.text.padEnd(10_000) }));
    };

    expect(await Promise.race([findEvent("prop_00010003"), setImmediate("yielded")])).toBe("yielded");
  });
});
