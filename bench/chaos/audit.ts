import { openDevice } from "../../src/app/adapters.js";
import type { Event } from "../../src/events/events.js";
import { describeFinding } from "../../src/fuzz/checker/promises.js";
import type { Call } from "../../src/fuzz/checker/reply-checker.js";
import { GENESIS, readChain } from "../../src/log/chain.js";
import type { LogReader } from "../../src/log/log.js";
import { verifyLog } from "../../src/log/verify.js";
import { replayLog } from "../../src/replay/replay.js";
import { checkLog } from "./check-log.js";
import type { ReportAuditor } from "./report-auditor.js";

export interface AuditResult {
  findings: string[];
  answers: number;
  events: number;
  /** Motions that the runners reported on the broker. */
  motions: number;
  /** How often the events occur that show what the run went through. */
  counts: Record<string, number>;
}

const COUNTED_TYPES = ["source_started", "source_interrupted", "proposed", "move_started", "verified", "stopped"];

/** The chain, the fuzzer's checker with every answer that a caller got, the runners' reports, and an exact replay. */
export async function auditRun(
  log: LogReader,
  calls: readonly Call[],
  auditors: Map<string, ReportAuditor>,
): Promise<AuditResult> {
  const chain = await verifyLog(log);
  const findings = chain.sources.flatMap(({ fault }) => fault?.message ?? []);
  const result: AuditResult = { findings, answers: calls.length, events: chain.events, motions: 0, counts: {} };
  if (!chain.ok) return result;

  const checked = await checkLog(log, calls);
  findings.push(...checked.findings.map(describeFinding), ...checked.unfinished.map((id) => `${id} never ended.`));

  for (const [source, auditor] of auditors) {
    const events: Event[] = [];
    for await (const batch of readChain(log, source, GENESIS)) events.push(...batch.map(({ event }) => event));

    const audited = auditor.auditAgainstLog(events);
    result.motions += audited.motions;
    findings.push(...audited.findings.map((finding) => `${source}: ${finding}`));
    for (const type of COUNTED_TYPES) {
      result.counts[type] = (result.counts[type] ?? 0) + events.filter((event) => event.type === type).length;
    }
  }

  const replay = await replayLog(log, { open: openDevice });
  if (replay.outcome !== "match") findings.push(`The replay is ${replay.outcome}: ${JSON.stringify(replay.sources)}`);
  return result;
}
