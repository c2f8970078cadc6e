/** Indexed by promise number. 0 is liveness: it fails a gate that refuses everything. */
export const PROMISES = [
  "Work gets done",
  "Agents cannot act",
  "Nothing moves without a named person",
  "What was approved is what runs, once",
  "Refuse, never clamp",
  "Checked three times",
  "The bridge chooses the horizon",
  "Verified means arrived",
  "Fail closed",
  "Stop always works",
  "Recorded before done",
  "A crash never repeats or resumes a move",
  "One writer",
  "Replay is exact",
  "Everything is bounded",
  "Outside text is data",
] as const;

export interface Finding {
  promise: number;
  source: string;
  /** The last event checked. */
  seq: number;
  message: string;
}

/** Rules never throw, because the runner would treat that as a simulator fault. */
export type Reporter = (promise: number, message: string) => void;

export function describeFinding({ promise, source, seq, message }: Finding): string {
  const title = promise === 0 ? "The gate stopped working" : `Promise ${promise} (${PROMISES[promise]}) is broken`;
  return `${title} on ${source}, at event ${seq}: ${message.replace(/\.$/, "")}.`;
}
