import type { Report } from "../../protocol/runner-messages.js";
import type { ReportFault } from "../faults.js";

/**
 * Returns a corrupted copy of `original`, or undefined if `fault` does not apply to it. The bridge can detect each of
 * these faults, so none may reach the log.
 */
export function corruptReport(fault: ReportFault, original: Report, holding = false): Report | undefined {
  if (!original.hello && !original.progress && !original.plan && !original.dry_run && !original.advance)
    return undefined;

  const report = structuredClone(original);
  const items = report.progress?.items ?? [];
  const slice = items.findLast((item) => item.kind === "slice");
  const rest = items.find((item) => item.kind === "rest");
  const predicted = report.dry_run && "readings" in report.dry_run.prediction ? report.dry_run.prediction : undefined;
  const ticks = report.advance && "snapshot" in report.advance.advanced ? report.advance.advanced.snapshot : undefined;
  const measured = slice ?? predicted;
  const description = report.hello?.description;

  const patchReport = <Part extends object>(part: Part | undefined, buildPatch: (part: Part) => object) =>
    part && Object.assign(part, buildPatch(part)) && report;

  switch (fault) {
    case "report is malformed":
      return patchReport(measured?.readings, ({ pos }) => ({ pos: [NaN, ...pos.slice(1)] }));
    case "report contradicts itself":
      if (report.plan?.planned.answer.ok)
        return patchReport(report.plan.planned.answer.data[0]?.step, () => ({ targets: [] }));
      if (!measured?.extremes.length) return undefined;
      return patchReport(measured.readings, ({ pos }) => ({
        pos: pos.map(() => 1 + 2 * Math.max(...measured.extremes.map(Math.abs))),
      }));
    case "report skips steps":
      return patchReport(slice ?? ticks, ({ step }) => ({ step: step + 1e6 }));
    case "report hides a violation":
      if (predicted?.violation) return patchReport(predicted, () => ({ violation: undefined }));
      if (holding || !slice?.extremes.length) return undefined;
      return patchReport(slice, ({ extremes }) => ({ extremes: extremes.with(0, -1e9) }));
    case "report forges a state":
      return patchReport(rest?.snapshot ?? ticks ?? report.hello?.home, ({ bytes }) => ({ bytes: `AAAA${bytes}` }));
    case "runner claims another model":
      return patchReport(description, () => ({ model_sha256: "0".repeat(64) }));
    case "runner is not simulated":
      return patchReport(description, () => ({ simulated: false }));
  }
}
