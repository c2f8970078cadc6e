import { beforeAll, describe, expect, test } from "vitest";
import { openDevice } from "../../../src/app/adapters.js";
import { openScene } from "../../../src/app/stored-models.js";
import { MAX_FRAMES } from "../../../src/queries/frame-sampler.js";
import { createQueryHandler } from "../../../src/queries/query-handler.js";
import { PICK_COMMANDS, startTableHarness } from "../../support/arms.js";
import { AGENT, ANA, BridgeHarness, expectOk } from "../../support/bridge-harness.js";
import { exportBundle, openBundle, recordIncident, rewriteLog } from "../../support/incident.js";
import { getObservation, startToolHarness } from "../../support/sources.js";

function createQueryRunner(log) {
  const runQuery = createQueryHandler(log, { openDevice, openScene });
  return async (kind, query) => JSON.parse(Buffer.from(expectOk(await runQuery(kind, query))).toString());
}

describe("a trace", () => {
  let incident: Awaited<ReturnType<typeof recordIncident>>;
  const queryTrace = ({ proposal_id }, log = incident.log) => createQueryRunner(log)("trace", { proposal_id });
  const toProposalRef = (proposed) => ({ proposal_id: proposed.proposal_id ?? proposed });

  beforeAll(async () => {
    incident = await recordIncident();
  });

  test("of an undisturbed move is its preview, with the margins that the approver was shown", async () => {
    const trace = await queryTrace(toProposalRef(incident.verified));
    const proposed = incident.harness
      .getEvents("proposed")
      .find(({ proposal_id }) => proposal_id === toProposalRef(incident.verified).proposal_id);

    expect(trace).toMatchObject({ real: trace.preview, divergence: null, violation: null, held_after_s: null });
    expect(trace.preview.times.at(-1)).toBe(proposed.preview.duration_s);
    expect(trace.margins[0]).toMatchObject({
      code: proposed.preview.margins[0].code,
      worst: proposed.preview.margins[0].worst,
    });
  });

  test("has a frame at the step that violated a limit, and no violation in the preview", async () => {
    const { violation, limits, real, preview, held_after_s } = await queryTrace(toProposalRef(incident.disturbed));
    const boundIndex = limits.findIndex(({ code, part }) => code === violation.code && part === violation.part);

    expect(held_after_s).toBe(violation.after_s);
    expect(real.values[boundIndex][real.times.indexOf(violation.after_s)]).toBeCloseTo(violation.value, 5);
    expect(Math.max(...preview.values[boundIndex].map(Math.abs))).toBeLessThan(Math.abs(violation.limit));
  });

  test("names the load that acted on a move, and no other move", async () => {
    const { disturbances, violation } = await queryTrace(toProposalRef(incident.disturbed));
    expect(disturbances).toMatchObject([{ text: "a torque of 30 on joint_1" }]);
    expect(disturbances[0].after_s).toBeLessThanOrEqual(violation.after_s);
    expect((await queryTrace(toProposalRef(incident.verified))).disturbances).toEqual([]);
  });

  test("runs forwards through a crash, and has no real motion for a move that never ran", async () => {
    const { real, held_after_s } = await queryTrace(toProposalRef(incident.crashed));
    expect(real.times).toEqual([...new Set(real.times)].sort((a, b) => a - b));
    expect(real.times.at(-1)).toBeGreaterThan(held_after_s);
    expect((await queryTrace(toProposalRef(incident.declined))).real).toBeNull();
  });

  test("is the same from a bundle, and reports a divergence from the log", async () => {
    const query = toProposalRef(incident.stopped);
    const bundle = await openBundle(await exportBundle(incident.log, { proposal: query.proposal_id }));
    expect(await queryTrace(query, bundle)).toEqual(await queryTrace(query));
    expect((await createQueryRunner(bundle)("history", {})).entries.at(-1).seq).toBeGreaterThan(1);

    const forged = await rewriteLog(incident.log, (events) => {
      events.find(({ type, proposal_id }) => type === "slice_applied" && proposal_id === query.proposal_id).state_hash =
        "0".repeat(64);
    });
    expect((await queryTrace(query, forged)).divergence).toContain("state_hash");
  });

  test("of a long move is downsampled, and keeps its peak", async () => {
    const harness = await BridgeHarness.start();
    const { proposal, preview } = expectOk(
      await harness.callGate("propose", AGENT, {
        targets: [{ target: "joint_1", value: 0.6, unit: "rad" }],
        speed: 0.01,
      }),
    );
    const trace = await queryTrace(proposal, harness.log);
    const getPeakSpeed = ({ margins }) => margins.find(({ code }) => code === "vel").worst;

    expect(preview.duration_s * 30).toBeGreaterThan(MAX_FRAMES);
    expect(trace.preview.times.length).toBeLessThanOrEqual(MAX_FRAMES);
    expect(getPeakSpeed(trace)).toBe(getPeakSpeed(preview));
  });
});

test("a carried part is drawn where the log has it, in the trace and while the move is in progress", async () => {
  const zones = { wall: { keep: "out", plane: { point: [0.9, 0, 0], normal: [1, 0, 0] } } };
  const harness = await startTableHarness({ zones }, { pace: 1 });
  const runQuery = createQueryRunner(harness.log);
  const { proposal, digest, preview } = expectOk(await harness.callGate("propose", AGENT, { steps: PICK_COMMANDS }));
  const trace = await runQuery("trace", proposal);
  const { bodies } = await runQuery("geometry", trace);
  const part = 7 * bodies.findIndex(({ id }) => id === "part");

  expect(trace.preview.poses.at(-1)[part + 2]).toBeCloseTo(preview.objects[0].to[2], 4);
  const distances = trace.preview.values[trace.limits.findIndex(({ code }) => code === "zone")];
  expect(Math.min(...distances)).toBeCloseTo(preview.margins.find(({ code }) => code === "zone").worst, 1);

  expectOk(await harness.callGate("approve", ANA, { proposal_id: proposal.proposal_id, digest }));
  await harness.advanceClock(1000 * (preview.duration_s - 0.5));
  const { poses } = await runQuery("live", { source: "arm" });
  expect(harness.state.name).toBe("moving");
  expect(poses[part + 2]).toBeCloseTo(harness.state.machine.observed.readings.scene.objects[0].position[2], 5);
  expect(poses[part + 2]).toBeGreaterThan(preview.objects[0].from[2] + 0.01);
});

test("a trend follows a free-running source, and restarts with its episode", async () => {
  const harness = await startToolHarness();
  const runQuery = createQueryRunner(harness.log);
  const queryToolAges = async () =>
    (await runQuery("trend", { source: "mill" })).series.find(({ id }) => id === "tool_age").values;

  const { sensors } = await getObservation(harness, 5);
  expect((await queryToolAges()).length).toBeGreaterThanOrEqual(5);
  expect((await queryToolAges()).at(-1)).toBe(sensors.find(({ id }) => id === "tool_age").value);
  expect((await runQuery("live", { source: "mill" })).poses).toBeNull();

  expectOk(await harness.callGate("reset", ANA));
  expect(await queryToolAges()).toEqual([0]);
});

test("a trend marks the time in which a source ran unobserved", async () => {
  const harness = await startToolHarness({ pace: 1 });
  for (const delayMs of [1000, 1000, 10_000, 1000]) {
    await harness.advanceClock(delayMs);
    await getObservation(harness);
  }
  expect(await createQueryRunner(harness.log)("trend", { source: "mill" })).toMatchObject({
    times: [0, 1, 2, 12, 13],
    gaps: [3],
  });
});
