/**
 * Release 0.1.0 recorded tests/fixtures/format-1-verdicts, and verified every move in it but one. In `post`, a link
 * passes through a post, and then a push stops it. `crane` leaves its hook swinging between two steps, and again after a
 * push. The hook of `damped` comes to rest, but later than its servo. `drop` releases a part above a keep-out zone.
 */
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { openDevice } from "../../../src/app/adapters.js";
import { formatReplayReport } from "../../../src/cli/terminal/replay-text.js";
import { chainEvents, GENESIS } from "../../../src/log/chain.js";
import { loadModel } from "../../../src/log/models.js";
import { SourceState } from "../../../src/projections/source-state.js";
import { traceRequest } from "../../../src/queries/trace.js";
import { EngineCache } from "../../../src/replay/engine.js";
import { WhatIfAnalysis } from "../../../src/replay/what-if.js";
import { AGENT, ANA, BridgeHarness, buildMoveArgs, expectOk, JOINT_LIMITS } from "../../support/bridge-harness.js";
import { FaultInjectingLog } from "../../support/fault-injecting-log.js";
import { buildGantryOptions, buildPoseArgs } from "../../support/gantry.js";
import { openBundle, readEvents, replayTestLog, rewriteLog } from "../../support/incident.js";

const OTHER_HASH = "f".repeat(64);

const openReleasedLog = () => openBundle(join(import.meta.dirname, "../../fixtures/format-1-verdicts/verdicts.zip"));
const listVerdicts = ({ verdict_changes }) => verdict_changes.map(({ would, refusal }) => `${would} ${refusal.code}`);

async function createLog(source: string, events) {
  const log = new FaultInjectingLog();
  await log.claimSourceNumber(source);
  await log.append(source, GENESIS, chainEvents(GENESIS, events));
  return log;
}

describe("a released log", () => {
  it("replays with every state hash, and lists its changed verdicts first", async () => {
    const log = await openReleasedLog();
    const report = await replayTestLog(log);

    expect(report.outcome).toBe("match");
    for (const { source, slices, unchecked } of report.sources) {
      const recordedSlices = (await readEvents(log, source)).filter(({ type }) => type === "slice_applied");
      expect([slices, unchecked]).toEqual([recordedSlices.length, 0]);
    }
    expect(Object.fromEntries(report.sources.map((each) => [each.source, listVerdicts(each)]))).toEqual({
      post: ["refuse contact"],
      crane: ["refuse no_rest", "fail no_rest"],
      damped: [],
      drop: ["refuse zone"],
    });
    expect(formatReplayReport(report).slice(0, 2)).toEqual([
      "4 recorded verdicts differ under today's rules:",
      expect.stringMatching(/prop_00010001 would have been REFUSED \(contact\).*a touches post/),
    ]);
  });

  it.each([
    ["post", "slice_applied", "state_hash", (event) => event],
    ["post", "came_to_rest", "snapshot.hash", (event) => event.snapshot],
    ["post", "runner_attached", "home.hash", (event) => event.home],
    ["crane", "proposed", "preview.end_hash", (event) => event.preview],
    ["damped", "proposed", "preview.end_hash", (event) => event.preview],
    ["damped", "dry_run_checked", "end_hash", (event) => event],
  ])("diverges if, in %s, a %s event has another %s", async (source, type, path, getHolder) => {
    const log = await rewriteLog(await openReleasedLog(), (events) => {
      const event = events.findLast((each) => each.type === type);
      getHolder(event)[path.split(".").at(-1)] = OTHER_HASH;
    });
    const { outcome, sources } = await replayTestLog(log, { source });
    expect([outcome, sources[0].divergence]).toMatchObject(["diverged", { type, path }]);
  });

  it("is traced, and judged under another envelope, with its recorded rest rule", async () => {
    const log = await openReleasedLog();
    const events = await readEvents(log, "crane");
    const proposed = events.find(({ type }) => type === "proposed");
    const steps = { preview: [], real: [] };
    const { report } = await traceRequest(log, new EngineCache(log, openDevice), proposed, {
      onPreviewStep: (_, step) => steps.preview.push(step),
      onRealStep: (_, step) => steps.real.push(step),
    });

    expect(report.divergence).toBeUndefined();
    expect(steps.preview).toHaveLength(proposed.preview.steps + 1);
    expect(steps.real).toEqual(steps.preview);

    const whatIf = new WhatIfAnalysis(() => events[0].setup.envelope);
    await replayTestLog(log, { source: "crane", onEvent: whatIf.handleEvent });
    expect([whatIf.evaluatedCount, whatIf.changes]).toEqual([2, []]);
  });

  it("that ends in the second step of a sequence is recovered from its last slice", async () => {
    const released = await openReleasedLog();
    const all = await readEvents(released, "crane");
    const events = all.slice(0, all.findIndex(({ type }) => type === "came_to_rest") - 6);
    const [{ setup }, { description }] = events;
    const hashed = await loadModel(released, setup.model_sha256);

    const state = SourceState.createEmpty("crane");
    for (const event of events) state.apply(event);
    expect(SourceState.fromCheckpoint(state.toCheckpoint(1)).activeMotion).toEqual(state.activeMotion);

    const harness = await BridgeHarness.start({
      source: "crane",
      log: await createLog("crane", events),
      opened: { hashed, ...(await openDevice(hashed, description)) },
      envelope: setup.envelope,
    });
    const [rest] = harness.getEvents("came_to_rest");
    expect(harness.getEvents("hold_began")).toMatchObject([{ step: events.at(-1).step }]);
    expect([rest.abandoned, rest.segment]).toEqual([undefined, 1]);
    expect((await replayTestLog(harness.log)).outcome).toBe("match");
  });
});

describe("under rules 1", () => {
  it("a stop or a refusal that today's rules would not give is listed, and the hold is still executed", async () => {
    const harness = await BridgeHarness.start();
    await harness.callGate("propose", AGENT, buildMoveArgs(1.5));
    await harness.callGate("propose", AGENT, buildMoveArgs(1.5, { preview_only: true }));
    expectOk(await harness.callGate("disturb", ANA, { joint: "joint_1", torque: 30, after_s: 0.25, duration_s: 0.1 }));
    expect(await harness.runMove(0.3)).toMatchObject({ state: "stopped" });

    const log = await rewriteLog(harness.log, (events) => {
      const [started] = events;
      started.rules_version = 1;
      started.setup.envelope.targets.joint_1 = { ...JOINT_LIMITS, pos_min: -2, pos_max: 2, vel_max: 99, force_max: 99 };
      for (const event of events) Object.assign(event, { v: 1, hold_violations: undefined });
    });
    const { outcome, sources } = await replayTestLog(log);

    expect(outcome).toBe("match");
    expect(sources[0]).toMatchObject({ slices: harness.getEvents("slice_applied").length, unchecked: 0 });
    expect(sources[0].verdict_changes.map(({ would }) => would)).toEqual(["let_through", "let_through", "not_stop"]);
  });

  it("a pending pose with an orientation is stale after an upgrade, since its plan has no goal for that", async () => {
    const released = await BridgeHarness.start(buildGantryOptions());
    const proposal = await released.propose(buildPoseArgs([0.1, 0, 0], { orientation: [1, 0, 0, 0] }));
    await released.close();
    const events = (await readEvents(released.log)).map((event) => ({ ...event, v: 1 }));
    events[0].rules_version = 1;

    const harness = await BridgeHarness.start({ ...buildGantryOptions(), log: await createLog("arm", events) });
    expectOk(await harness.approve(proposal));
    expect(await harness.runUntilEnded(proposal)).toMatchObject({
      code: "stale",
      message: expect.stringContaining("earlier release"),
    });
  });
});
