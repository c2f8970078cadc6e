import type { Finding } from "../../src/fuzz/checker/promises.js";
import type { Call } from "../../src/fuzz/checker/reply-checker.js";
import { SourceChecker } from "../../src/fuzz/checker/source-checker.js";
import type { LogReader } from "../../src/log/log.js";

export interface LogCheck {
  /** Empty when every promise that a log can show was kept. */
  findings: Finding[];
  events: number;
  /** The proposals that are approved or moving at the log's end. */
  unfinished: string[];
}

/** Checks any log, with the answers that its callers got, in any order. It needs no simulator. */
export async function checkLog(log: LogReader, calls: readonly Call[] = []): Promise<LogCheck> {
  const result: LogCheck = { findings: [], events: 0, unfinished: [] };

  for (const { id } of await log.listSources()) {
    const checker = new SourceChecker(id, result.findings);
    for await (const batch of log.read(id, 1)) for (const stored of batch) checker.checkEvent(stored);
    checker.endCommit();
    for (const call of calls) if (call.source === id) checker.replies.checkReply(call);

    const { seq, live } = checker.state;
    result.events += seq;
    for (const { stage, proposed } of live) if (stage !== "waiting") result.unfinished.push(proposed.proposal_id);
  }
  return result;
}
