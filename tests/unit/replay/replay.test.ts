import { beforeAll, describe, expect, it } from "vitest";
import { openDevice } from "../../../src/app/adapters.js";
import { getProposedEvent } from "../../../src/queries/selection.js";
import { traceRequest } from "../../../src/queries/trace.js";
import { EngineCache } from "../../../src/replay/engine.js";
import {
  buildGripperCommand,
  buildPoseCommand,
  buildWideLimits,
  openTableScene,
  PART_POSITION,
  TABLE_CONTACTS,
} from "../../support/arms.js";
import { AGENT, ANA, BEN, BridgeHarness, buildMoveArgs, expectOk } from "../../support/bridge-harness.js";
import { readEvents, recordIncident, replayTestLog, rewriteLog } from "../../support/incident.js";
import {
  buildOffsetCommand,
  getObservation,
  startObserveOnlyHarness,
  startToolHarness,
} from "../../support/sources.js";

let incident: Awaited<ReturnType<typeof recordIncident>>;
beforeAll(async () => {
  incident = await recordIncident();
});

const OTHER_HASH = "f".repeat(64);

/** Changes the first event that matches `predicate`, in a copy of the log with a valid chain, and replays the copy. */
async function replayAltered(predicate, change, log = incident.log) {
  let seq = 0;
  const copy = await rewriteLog(log, (events) => {
    const event = events.find(predicate);
    seq = event.seq;
    change(event, events);
  });
  const report = await replayTestLog(copy);
  return { seq, report, divergence: report.sources[0].divergence };
}

async function expectMatch(harness: BridgeHarness) {
  const report = await replayTestLog(harness.log);
  expect(report.sources[0].divergence).toBeUndefined();
  expect(report).toMatchObject({ outcome: "match", events: harness.getEvents().length });
  return report.sources[0];
}

/** Returns an `OpenDevice` whose simulators call `afterStep`. */
function createSteppingOpener(afterStep: (simulator) => void) {
  return async (model) => {
    const { device, description } = await openDevice(model);
    const createSimulator = () => {
      const simulator = device.createSimulator();
      const step = simulator.step.bind(simulator);
      simulator.step = () => {
        step();
        afterStep(simulator);
      };
      return simulator;
    };
    return { description, device: { description, createSimulator } };
  };
}

describe("a replay matches", () => {
  it("refusals, approvals, a disturbance, a stop in mid-move and a crash", async () => {
    const { harness, stopped, disturbed, crashed } = incident;
    expect([stopped, disturbed, crashed].map((each) => harness.getProposalStatus(each).code)).toEqual([
      "stopped",
      "vel",
      "interrupted",
    ]);

    const report = await expectMatch(harness);
    expect(report).toMatchObject({ slices: harness.getEvents("slice_applied").length, unchecked: 0 });
  });

  it("with one run for a preview and its move, just as with two", async () => {
    const steps = { shared: 0, separate: 0 };
    const shared = await replayTestLog(incident.log, { open: createSteppingOpener(() => steps.shared++) });
    const separate = await replayTestLog(incident.log, {
      open: createSteppingOpener(() => steps.separate++),
      onStep() {},
    });

    expect(shared).toEqual(separate);
    expect(steps.shared).toBeLessThan(steps.separate);
  });

  it("two approvals, an expiry, a revocation and a dry run after a restart", async () => {
    const harness = await BridgeHarness.start({ policy: { approvals: 2, proposal_ttl_s: 10 } });
    await harness.propose(0.1);
    await harness.advanceClock(11_000);
    await harness.approve(await harness.propose(0.2));
    await harness.runUntilSettled(Promise.all([harness.gate.stop(ANA, {}), harness.gate.stop(BEN, {})]));
    await harness.callGate("clear", ANA);
    const pending = await harness.propose(0.3);
    await harness.close();
    await harness.restart();
    await harness.approve(pending);
    await harness.approve(pending, BEN);
    await harness.runUntilEnded(pending);

    expect(harness.getEvents("refused").map(({ refusal }) => refusal.code)).toEqual(["expired", "revoked"]);
    expect(harness.getEvents("dry_run_checked")).toMatchObject([{ reused: false }]);
    await expectMatch(harness);
  });

  it("a simulator that failed in mid-move, and a twin that failed in a dry run", async () => {
    const harness = await BridgeHarness.start({ pace: 1 });
    const failOnce = (simulator) => {
      simulator.step = () => {
        delete simulator.step;
        throw new Error("injected fault");
      };
    };

    failOnce(harness.twin);
    await harness.callGate("propose", AGENT, buildMoveArgs(0.5));
    const proposed = await harness.startMove(0.5);
    await harness.advanceClock(350);
    failOnce(harness.simulator);

    expect(await harness.runUntilEnded(proposed)).toMatchObject({ code: "fault" });
    expect(harness.getEvents("request_refused")[0].refusal.code).toBe("prediction_invalid");
    await expectMatch(harness);
  });

  it("a crash during a hold, and a restart under another envelope", async () => {
    const harness = await BridgeHarness.start({ pace: 1 });
    await harness.startMove(0.8);
    await harness.advanceClock(450);
    // A hold runs unpaced, so its report is truncated to its start.
    harness.transport.intercept((message) =>
      message.progress
        ? { ...message, progress: { ...message.progress, items: message.progress.items.slice(0, 4) } }
        : message,
    );
    void harness.gate.stop(ANA, {});
    await harness.runUntil(() => harness.state.data.run?.hold);
    harness.crash();
    await harness.restart({ envelope: { workspace: { x: [-1, 1], y: [-1, 1], z: [0, 2] } } });

    expect(harness.getEventTypes().slice(-3)).toEqual(["stopped", "runner_attached", "came_to_rest"]);
    await expectMatch(harness);
  });

  it("a grasp, and a stop while the part is carried", async () => {
    const opened = await openTableScene();
    const harness = await BridgeHarness.start({
      opened,
      envelope: { ...buildWideLimits(opened), contacts: TABLE_CONTACTS },
      pace: 1,
    });
    const [x, y, z] = PART_POSITION;
    await harness.runMove({
      steps: [buildPoseCommand(x, y, 0.25), buildPoseCommand(x, y, z, { path: "line" }), buildGripperCommand(0)],
    });
    const carrying = await harness.startMove(buildPoseCommand(x, y, 0.3));
    await harness.advanceClock(250);
    await harness.callGate("stop", ANA);

    expect(await harness.runUntilEnded(carrying)).toMatchObject({ code: "stopped" });
    expect(expectOk(await harness.callGate("observe", AGENT)).held).toBe("part");
    await expectMatch(harness);
  });

  it("a machine tool's ticks, offset and change of tool", async () => {
    const harness = await startToolHarness();
    await getObservation(harness, 12);
    await harness.runMove(buildOffsetCommand(3));
    expectOk(await harness.callGate("change_tool", ANA, { tool: "tool_1" }));
    await getObservation(harness, 3);

    expect(harness.getEventTypes()).toEqual(expect.arrayContaining(["verified", "tool_changed", "ticked"]));
    expect((await expectMatch(harness)).sim_time_s).toBe(15);
  });

  it("a recorded feed, whose readings it takes as inputs", async () => {
    const harness = await startObserveOnlyHarness({ adapter: "ros2" });
    await getObservation(harness, 3);
    expect(await expectMatch(harness)).toMatchObject({ feed: true, slices: 0 });
  });

  it("a live feed without opening it, but not a commanded machine that claims to be one", async () => {
    const harness = await startObserveOnlyHarness({ adapter: "ros2" });
    await getObservation(harness, 3);
    const markFeedAsLive = (log) =>
      rewriteLog(log, (events) => void Object.assign(events[1].description, { feed: "live" }));
    const open = () => Promise.reject(new Error("a live feed was opened"));
    const commanded = await BridgeHarness.start();
    await commanded.runMove(0.2);

    expect(await replayTestLog(await markFeedAsLive(harness.log), { open })).toMatchObject({ outcome: "match" });
    expect(await replayTestLog(await markFeedAsLive(commanded.log), { open })).toMatchObject({ outcome: "incomplete" });
  });
});

describe("a replay finds, in a log whose chain was recomputed,", () => {
  it("a slice with another state, and reports both hashes", async () => {
    const [{ state_hash }] = incident.harness.getEvents("slice_applied");
    const { seq, report, divergence } = await replayAltered(
      ({ type }) => type === "slice_applied",
      (event) => Object.assign(event, { state_hash: OTHER_HASH }),
    );

    expect(report.outcome).toBe("diverged");
    expect(divergence).toMatchObject({ seq, path: "state_hash", recorded: OTHER_HASH, replayed: state_hash });
  });

  it.each([
    ["a reading", "slice_applied", (event) => event.readings.pos.fill(0.25), "readings.pos.0"],
    [
      "what the approver was shown",
      "proposed",
      (event) => event.preview.margins[0].margin++,
      "preview.margins.0.margin",
    ],
    ["a target", "proposed", (event) => Object.assign(event.arguments, { value: 0.21 }), "proposal.params.value"],
    ["an approval by the requester", "approved", (event) => Object.assign(event, { by: AGENT }), "type"],
    ["an approval of another digest", "approved", (event) => Object.assign(event, { digest: OTHER_HASH }), "type"],
    ["a refusal's code", "request_refused", (event) => Object.assign(event.refusal, { code: "unit" }), "refusal.code"],
    ["a checkpoint", "checkpointed", (event) => Object.assign(event, { state_sha256: OTHER_HASH }), "state_sha256"],
    ["a starting pose", "runner_attached", (event) => event.home.readings.pos.fill(0.1), "home.readings.pos.0"],
  ])("%s", async (_, eventType, change, path) => {
    const { seq, divergence } = await replayAltered(({ type }) => type === eventType, change);
    expect(divergence).toMatchObject({ seq, path });
  });

  it("a person's stop that is attributed to the monitor", async () => {
    const { seq, divergence } = await replayAltered(
      ({ type }) => type === "stop_latched",
      (event) => Object.assign(event, { by: "monitor" }),
    );
    expect(divergence.seq).toBe(seq);
  });

  it("a disturbance that was removed", async () => {
    const harness = await BridgeHarness.start();
    await harness.callGate("disturb", ANA, { joint: "joint_1", torque: 0.5 });
    await harness.runMove(0.5);

    const copy = await rewriteLog(harness.log, (events) => events.filter(({ type }) => type !== "disturbance_began"));
    expect((await replayTestLog(copy)).sources[0].divergence).toMatchObject({
      type: "slice_applied",
      path: "state_hash",
    });
  });

  it("an end in the middle of a decision", async () => {
    const [{ seq }] = incident.harness.getEvents("came_to_rest");
    const report = await replayTestLog(await rewriteLog(incident.log, (events) => events.slice(0, seq)));
    expect(report.sources[0].divergence).toMatchObject({ seq: seq + 1, type: null, replayed: "verified" });
  });

  it("a tick with another state", async () => {
    const harness = await startToolHarness();
    await getObservation(harness, 2);
    const { seq, divergence } = await replayAltered(
      ({ type }) => type === "ticked",
      (event) => Object.assign(event.snapshot, { hash: OTHER_HASH }),
      harness.log,
    );
    expect(divergence).toMatchObject({ seq, path: "snapshot.hash" });
  });
});

describe("with another engine or other rules", () => {
  it("physics that differs in its last bit diverges", async () => {
    const harness = await BridgeHarness.start();
    await harness.runMove(0.5);
    const open = createSteppingOpener(({ readings }) => {
      readings.vel[0] *= 1 + Number.EPSILON;
    });
    expect((await replayTestLog(harness.log, { open })).sources[0].divergence.path).toBe("preview.end_hash");
  });

  it("another engine version is reported, and is not a divergence", async () => {
    const open = async (model) => {
      const { device, description } = await createSteppingOpener(({ readings }) => readings.vel.fill(0))(model);
      return { device, description: { ...description, engine_version: "2" } };
    };
    const { outcome, sources } = await replayTestLog(incident.log, { open });

    expect(outcome).toBe("incomplete");
    expect(sources[0]).toMatchObject({ to: incident.harness.getEvents().length, slices: 0 });
    expect(sources[0].divergence).toBeUndefined();
    expect(sources[0].obstacles).toEqual([expect.stringMatching(/another engine version, builtin 1 .* this is 2/)]);
  });

  it("a decision under other rules is labelled as such, and the physics must still match", async () => {
    const harness = await BridgeHarness.start();
    await harness.callGate("propose", AGENT, buildMoveArgs(5));
    await harness.runMove(0.5);
    const applyOldRules = (_, events) => {
      events[0].rules_version = 0;
      events[2].refusal.message = "Too far.";
    };

    const { report } = await replayAltered(() => true, applyOldRules, harness.log);
    expect(report.outcome).toBe("match");
    expect(report.sources[0].rule_changes).toMatchObject({ count: 1, first: [{ seq: 3, path: "refusal.message" }] });

    const { seq, divergence } = await replayAltered(
      ({ type }) => type === "slice_applied",
      (event, events) => applyOldRules(Object.assign(event, { state_hash: OTHER_HASH }), events),
      harness.log,
    );
    expect(divergence).toMatchObject({ seq, path: "state_hash" });
  });

  it("a reworded message does not hide another difference in its event", async () => {
    const harness = await BridgeHarness.start({ envelope: { workspace: { x: [-1, 1], y: [-1, 1], z: [0.9, 2] } } });
    await harness.callGate("propose", AGENT, buildMoveArgs(0.8));
    const log = await rewriteLog(harness.log, (events) => {
      events[0].rules_version = 1;
      events[2].refusal.message = "Too low.";
      events[2].plan.segments[0].steps++;
    });

    const [{ rule_changes }] = (await replayTestLog(log)).sources;
    expect(rule_changes.first).toMatchObject([{ seq: 3, path: "plan.segments.0.steps" }]);
  });

  it("the engine cache opens each engine version that is requested for one model", async () => {
    const { state, log } = incident.harness;
    const engines = new EngineCache(log, async (model, { engine_version }) => {
      const { device, description } = await openDevice(model);
      return { device, description: { ...description, engine_version } };
    });

    for (const engine_version of ["1", "2", "1"]) {
      const description = { ...state.machine.description, engine_version };
      expect((await engines.getEngine(description, state.setup.envelope)).description).toEqual(description);
    }
  });
});

describe("a trace", () => {
  function createTraceRecorder() {
    const steps = { preview: [], real: [] };
    const recordInto = (frames) => (simulator, step) => frames.push({ step, pos: simulator.readings.pos[0] });
    return { ...steps, hooks: { onPreviewStep: recordInto(steps.preview), onRealStep: recordInto(steps.real) } };
  }

  it("yields every step of a preview and of a motion that a crash interrupted", async () => {
    const { log, crashed } = incident;
    const proposed = await getProposedEvent(log, crashed.proposal_id);
    const { preview, real, hooks } = createTraceRecorder();
    const { events, report } = await traceRequest(log, new EngineCache(log, openDevice), proposed, hooks);

    const { snapshot } = events.find(({ type }) => type === "came_to_rest");
    expect(report.divergence).toBeUndefined();
    expect(preview).toHaveLength(events[0].preview.steps + 1);
    expect(real.map(({ step }) => step)).toEqual(Array.from({ length: snapshot.step + 1 }, (_, step) => step));
    expect(real.at(-1).pos).toBe(snapshot.readings.pos[0]);
    expect(real[30]).toEqual(preview[30]);
  });

  it("shows how far a refused move would have gone", async () => {
    const harness = await BridgeHarness.start({ envelope: { workspace: { x: [-1, 1], y: [-1, 1], z: [0.9, 2] } } });
    await harness.callGate("propose", AGENT, buildMoveArgs(0.8));
    const refused = (await readEvents(harness.log)).at(-1);
    const { preview, real, hooks } = createTraceRecorder();
    await traceRequest(harness.log, new EngineCache(harness.log, openDevice), refused, hooks);

    expect(refused.refusal.code).toBe("workspace");
    expect(preview.at(-1).pos).toBeCloseTo(0.8, 1);
    expect(real).toEqual([]);
  });
});
