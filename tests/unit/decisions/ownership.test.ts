import { describe, expect, test } from "vitest";
import { decideAttachment, decideInterruption } from "../../../src/decisions/ownership.js";
import { sha256 } from "../../../src/events/digest.js";
import type { Handshake } from "../../../src/protocol/runner-messages.js";
import { ANA, BridgeHarness, openBuiltinModel } from "../../support/bridge-harness.js";

const UNCLEAN_SHUTDOWN_MESSAGE = "The bridge did not shut down in order: it crashed, or another node took over.";
const buildStaleRefusal = (cause: string) => ({
  code: "stale",
  message: `Its preview no longer holds, because ${cause}. Observe and propose again.`,
});

async function startMidMove() {
  const harness = await BridgeHarness.start({ pace: 1 });
  const proposalRef = await harness.startMove(0.8);
  await harness.advanceClock(350);
  return { harness, proposalRef };
}

describe("a start", () => {
  test("after a crash leaves even an idle source stopped, and its proposals waiting", async () => {
    const harness = await BridgeHarness.start();
    const proposalRef = await harness.propose(0.1);
    harness.crash();
    await harness.restart();

    expect(harness.state.data.stops).toMatchObject([
      { stop_id: "stop_epoch_4", by: "bridge", code: "interrupted", message: UNCLEAN_SHUTDOWN_MESSAGE },
    ]);
    expect(harness.getProposalStatus(proposalRef)?.state).toBe("proposed");
  });

  test("after a crash ends what was approved as interrupted, and only once", async () => {
    const harness = await BridgeHarness.start();
    const proposalRef = await harness.propose(0.1);
    await harness.close();
    await harness.restart();
    harness.transport.drop("dry_run");
    await harness.approve(proposalRef);
    harness.crash();
    await harness.restart();

    expect(harness.getProposalStatus(proposalRef)).toMatchObject({
      state: "stopped",
      code: "interrupted",
      message: UNCLEAN_SHUTDOWN_MESSAGE,
    });
  });

  test("with another envelope ends a pending proposal as stale, or as revoked if a crash revoked its approval", async () => {
    const harness = await BridgeHarness.start({ policy: { approvals: 2 } });
    const [endorsed, plain] = [await harness.propose(0.1), await harness.propose(0.2)];
    await harness.approve(endorsed, ANA);
    harness.crash();
    await harness.restart({ envelope: { rate: { max_commands_per_s: 3 } } });

    expect(harness.getProposalStatus(endorsed)?.code).toBe("revoked");
    expect(harness.getProposalStatus(plain)).toMatchObject(
      buildStaleRefusal("the source restarted with another envelope or model"),
    );
  });
});

test.each([
  ["runner_silent", undefined, "interrupted"],
  ["runner_replaced", undefined, "interrupted"],
  ["log_fault", "interrupted", "interrupted"],
  ["bad_report", "fault", "fault"],
] as const)("%s stops an idle source as %s, and a moving one as %s", async (cause, whenIdle, whenMoving) => {
  const interrupted = { type: "source_interrupted", code: cause, message: "Why." };
  const { harness, proposalRef } = await startMidMove();

  expect(decideInterruption((await BridgeHarness.start()).state, cause, "Why.")).toMatchObject(
    whenIdle ? [interrupted, { type: "stop_latched", code: whenIdle }] : [interrupted],
  );
  expect(decideInterruption(harness.state, cause, "Why.")).toMatchObject([
    interrupted,
    { type: "stop_latched", code: whenMoving, message: "Why." },
    { type: "stopped", proposal_id: proposalRef.proposal_id, code: whenMoving, message: "Why." },
  ]);
});

describe("a runner's handshake", () => {
  function decideHandshake({ state }: BridgeHarness, changes: Partial<Handshake> = {}) {
    const { description, home } = state.machine;
    return decideAttachment(state, { description, home, step: null, ...changes });
  }

  test("records how many steps are discarded, where that is known", async () => {
    const [idle, { harness }] = [await BridgeHarness.start(), await startMidMove()];
    const buildAttachment = (discarded_steps: number | null) => ({ events: [{ new_episode: false, discarded_steps }] });

    expect(decideHandshake(idle)).toMatchObject(buildAttachment(0));
    expect(decideHandshake(idle, { step: 70 })).toMatchObject(buildAttachment(0));
    expect(decideHandshake(harness)).toMatchObject(buildAttachment(null));
    expect(decideHandshake(harness, { step: 37 })).toMatchObject(buildAttachment(7));
    expect(decideHandshake(harness, { step: 20 })).toMatchObject(buildAttachment(0));
  });

  test("with another engine begins a new episode, and makes pending proposals stale", async () => {
    const harness = await BridgeHarness.start();
    await harness.propose(0.1);

    expect(
      decideHandshake(harness, { description: { ...harness.state.machine.description, engine_version: "2" } }),
    ).toMatchObject({
      events: [
        { type: "runner_attached", new_episode: true },
        { type: "refused", refusal: buildStaleRefusal("the model or the engine changed") },
      ],
    });
  });

  test("with a compatible later engine keeps the episode and its motion, and makes pending proposals stale", async () => {
    const [idle, { harness: moving }] = [await BridgeHarness.start(), await startMidMove()];
    await idle.propose(0.1);
    const { description: recorded, home } = idle.state.machine;
    const description = { ...recorded, engine_version: "2", compatible_engine_versions: [recorded.engine_version] };
    const attached = { type: "runner_attached", new_episode: false };

    expect(decideHandshake(idle, { description })).toMatchObject({
      events: [attached, { refusal: { code: "stale" } }],
    });
    expect(decideHandshake(moving, { description })).toMatchObject({ events: [attached] });
    for (const incompatible of [
      { description: { ...description, compatible_engine_versions: ["0"] } },
      { description: { ...description, adapter_version: "other" } },
      { description, home: { ...home, bytes: "", hash: sha256("") } },
    ]) {
      expect(decideHandshake(idle, incompatible)).toMatchObject({ events: { 0: { new_episode: true } } });
    }
  });

  test("with another model abandons the motion that was interrupted", async () => {
    const { harness, proposalRef } = await startMidMove();
    harness.crash();
    await harness.restart({ opened: await openBuiltinModel("arm2") });

    expect(harness.getEvents("came_to_rest")).toMatchObject([
      {
        proposal_id: proposalRef.proposal_id,
        snapshot: harness.runner.home,
        settled: false,
        watched: null,
        abandoned: "The interrupted motion cannot be re-executed on another model or engine.",
      },
    ]);
    expect(harness.transport.getSent("recover")).toEqual([]);
  });

  test("is rejected if its model is not the cell's", async () => {
    const harness = await BridgeHarness.start();
    const description = { ...harness.state.machine.description, model_sha256: "0".repeat(64) };

    expect(decideHandshake(harness, { description })).toEqual({
      validationError: `its model is ${description.model_sha256}, and the cell's is ${harness.state.setup.model_sha256}`,
    });
  });

  test("is rejected if its home snapshot is invalid, or the envelope does not fit it", async () => {
    const harness = await BridgeHarness.start();
    const { home } = harness.state.machine;

    expect(decideHandshake(harness, { home: { ...home, bytes: "" } })).toEqual({
      validationError: `snapshot.hash is ${home.hash}; expected ${sha256("")}`,
    });
    expect(decideHandshake(harness, { home: { ...home, readings: { ...home.readings, pos: [2] } } })).toEqual({
      validationError: expect.stringMatching(/^the envelope's `targets.joint_1` excludes the starting pose/),
    });
  });
});
