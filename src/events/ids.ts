export const MAX_SOURCE_NUMBER = 9999;
const COUNTER_LIMIT = 100_000_000;

/** Four digits of source number, then that source's counter: unique across an organisation. */
function formatId(prefix: string, sourceNumber: number, counter: number): string {
  return `${prefix}_${String(sourceNumber).padStart(4, "0")}${String(counter).padStart(4, "0")}`;
}

export function formatProposalId(sourceNumber: number, counter: number): string {
  if (counter >= COUNTER_LIMIT) throw new Error(`proposal counter is ${counter}; expected below ${COUNTER_LIMIT}`);
  return formatId("prop", sourceNumber, counter);
}

/** An observation is named after the event that recorded its readings. */
export function formatObservationId(sourceNumber: number, seq: number): string {
  return formatId("obs", sourceNumber, seq % COUNTER_LIMIT);
}

export function parseProposalId(id: string): { sourceNumber: number; counter: number } {
  return { sourceNumber: Number(id.slice(5, 9)), counter: Number(id.slice(9)) };
}
