import { beforeAll, describe, expect, it } from "vitest";
import { isRoutineEvent } from "../../../src/projections/timeline.js";
import { matchesFilter } from "../../../src/queries/event-filter.js";
import { MarginStatistics } from "../../../src/queries/margin-statistics.js";
import { TimelineReader } from "../../../src/queries/timeline-reader.js";
import { AGENT, BridgeHarness, buildMoveArgs, JOINT_LIMITS } from "../../support/bridge-harness.js";
import { recordIncident } from "../../support/incident.js";

let incident: Awaited<ReturnType<typeof recordIncident>>;
beforeAll(async () => {
  incident = await recordIncident();
});

async function filterEvents(filter: object) {
  const events = [];
  await new TimelineReader(incident.log, undefined).readNewEvents(({ event }, state) => {
    if (matchesFilter(filter, event, state) && !isRoutineEvent(event)) events.push(event);
  });
  return events;
}

const filterEventTypes = async (filter: object) => (await filterEvents(filter)).map(({ type }) => type);

async function collectMargins(log) {
  const statistics = new MarginStatistics();
  await new TimelineReader(log, undefined).readNewEvents(({ event }, state) => statistics.addEvent(event, state));
  return statistics.getRecords();
}

describe("the timeline", () => {
  it("merges sources by time, and resumes from its last position", async () => {
    const arm = await BridgeHarness.start();
    await arm.advanceClock(10);
    const leg = await BridgeHarness.start({ source: "leg", log: arm.log, clock: arm.clock });
    const timeline = new TimelineReader(arm.log, undefined);
    await timeline.readNewEvents(() => {});

    for (const harness of [leg, arm, leg]) {
      await arm.advanceClock(10);
      await harness.callGate("propose", AGENT, buildMoveArgs(5));
    }
    const positions = [];
    await timeline.readNewEvents(({ event }) => positions.push(`${event.source} ${event.seq}`));
    expect(positions).toEqual(["leg 3", "arm 3", "leg 4"]);
  });

  it("of a proposal includes the stop that interrupted it", async () => {
    expect((await filterEventTypes({ proposal: incident.stopped.proposal_id })).join(" ")).toBe(
      "proposed approved dry_run_checked move_started stop_latched hold_began came_to_rest stopped",
    );
  });

  it("of a person has their actions, with or without the prefix and in any case", async () => {
    for (const person of ["ben", "person:BEN"])
      expect(await filterEventTypes({ person })).toEqual(["refused", "stop_latched"]);
  });

  it("of an outcome has the terminal events, by state or by code, and combines with a person", async () => {
    const filterProposalIds = async (filter: object) =>
      (await filterEvents(filter)).map(({ proposal_id }) => proposal_id);
    const { verified, last, stopped, disturbed, crashed, stale } = incident;

    expect(await filterProposalIds({ outcome: "stopped" })).toEqual(
      [stopped, disturbed, crashed].map(({ proposal_id }) => proposal_id),
    );
    expect(await filterProposalIds({ outcome: "stale" })).toEqual([stale.proposal_id]);
    expect(await filterProposalIds({ outcome: "verified", person: AGENT.id })).toEqual([
      verified.proposal_id,
      last.proposal_id,
    ]);
    expect(await filterProposalIds({ outcome: "verified", person: "ben" })).toEqual([]);
  });

  it("of a time range includes both ends", async () => {
    const [{ at }] = incident.harness.getEvents("disturbed");
    expect(await filterEventTypes({ since: at, until: at })).toContain("disturbed");
    expect(await filterEventTypes({ since: at + 1 })).not.toContain("disturbed");
    expect(await filterEventTypes({ until: at - 1 })).not.toContain("disturbed");
  });
});

describe("margins", () => {
  it("give each limit's closest approach in real motion, with its refusals and stops", async () => {
    const slices = incident.harness.getEvents("slice_applied");
    const fastest = Math.max(...slices.map(({ extremes }) => extremes[3]));
    const { seq, proposal_id } = slices.find(({ extremes }) => extremes[3] === fastest);
    const [{ limits }] = await collectMargins(incident.log);

    expect(limits.find(({ code }) => code === "vel")).toMatchObject({
      part: "joint_1",
      closest: { worst: fastest, limit: 2, margin: expect.closeTo(2 - fastest), seq, proposal_id },
      refusals: 0,
      stops: 1,
    });
    expect(limits.find(({ code }) => code === "range")).toMatchObject({ refusals: 2, stops: 0 });
    expect(limits.map(({ code }) => code).sort()).toEqual(["force", "range", "vel"]);
  });

  it("are separate for each envelope, and include rate-limited refusals", async () => {
    const harness = await BridgeHarness.start();
    await harness.runMove(0.5);
    await harness.close();
    await harness.restart({ envelope: { targets: { joint_1: { ...JOINT_LIMITS, pos_max: 0.7 } } } });
    for (let call = 0; call < 125; call++) await harness.callGate("propose", AGENT, buildMoveArgs(0.8));
    await harness.close();

    const [first, second] = await collectMargins(harness.log);
    const countRefusals = ({ limits }) => limits.reduce((sum, { refusals }) => sum + refusals, 0);
    expect([countRefusals(first), countRefusals(second)]).toEqual([0, 125]);
    expect(second.limits[0]).toMatchObject({ bounds: [-1, 0.7], closest: null });
  });
});
