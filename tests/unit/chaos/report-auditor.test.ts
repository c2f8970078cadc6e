import { describe, expect, it } from "vitest";
import { ReportAuditor } from "../../../bench/chaos/report-auditor.js";
import { buildReport } from "../../support/cluster-fakes.js";

const TYPES = ["source_started", "runner_attached", "move_started", "source_started", "runner_attached", "approved"];
const LOG = TYPES.map((type, index) => ({ type, seq: index + 1 }));

const buildMovingReport = (order_id: number, epoch: number, overrides = {}) => ({
  epoch,
  order_id,
  progress: { order_id, from: 0, items: [{ kind: "slice" }] },
  ...overrides,
});

function auditReports(...reports: object[]) {
  const auditor = new ReportAuditor();
  for (const [index, report] of reports.entries()) auditor.recordReport(buildReport({ serial: index + 1, ...report }));
  return auditor.auditAgainstLog(LOG);
}

describe("the chaos run's report auditor", () => {
  it("accepts a move, a take-over and its recovery, in whatever order their reports arrive", () => {
    expect(
      auditReports(buildMovingReport(5, 4, { serial: 9 }), buildMovingReport(3, 1), { epoch: 4, order_id: 4 }),
    ).toEqual({
      motions: 2,
      findings: [],
    });
  });

  it.each([
    ["went back from epoch 4 to 1", [{ epoch: 4, order_id: 4 }, buildMovingReport(3, 1)]],
    ["was obeyed in epoch 1, and the log disagrees", [{ epoch: 1, order_id: 5 }]],
    ["Order 7 was obeyed", [{ epoch: 4, order_id: 7 }]],
    ["moved, unrecorded", [buildMovingReport(6, 4)]],
    ["went on moving in epoch 4", [buildMovingReport(3, 4, { order_id: 4 })]],
    ["run by two runners", [buildMovingReport(3, 1), buildMovingReport(3, 1, { runner: "runner_2" })]],
  ])("finds that: %s", (finding, reports) => {
    expect(auditReports(...reports).findings).toEqual([expect.stringContaining(finding)]);
  });
});
