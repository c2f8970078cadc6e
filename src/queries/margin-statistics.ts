import type { LimitBound } from "../envelope/bounds.js";
import { computeMargins, getExtremes } from "../envelope/margins.js";
import type { Event, EventByType } from "../events/events.js";
import { REFUSAL_STATUS, type RefusalCode } from "../events/refusal.js";
import type { SourceState } from "../projections/source-state.js";
import { mergeExtremes } from "../replay/precomputed-motion.js";

/** The HTTP status of refusals caused by a limit. */
const LIMIT_STATUS = 422;

interface LimitRecord {
  code: string;
  /** Null, like the values below, for a limit without a reading, such as the rate. */
  part: string | null;
  unit: string | null;
  /** A bound may be infinite, which is null in JSON. */
  bounds: [lo: number, hi: number] | null;
  /** The lowest and the highest reading in real motion. */
  reached: [min: number, max: number] | null;
  /** The closest approach, negative beyond the limit, and its slice. */
  closest: { margin: number; limit: number; worst: number; proposal_id: string; seq: number } | null;
  refusals: number;
  stops: number;
}

/** The statistics of one source under one envelope. */
export interface EnvelopeRecord {
  source: string;
  envelope_digest: string;
  limits: LimitRecord[];
}

interface Accumulator extends EnvelopeRecord {
  bounds: readonly LimitBound[];
  extremes: number[];
}

/** Collects each limit's closest approach, and how often it refused or stopped a move. */
export class MarginStatistics {
  private readonly accumulators = new Map<string, Accumulator>();

  /** `state` is the one before the event. */
  addEvent(event: Event, state: SourceState): void {
    if (!state.data.machine) return;

    if (event.type === "proposed") this.getAccumulator(state);
    if (event.type === "slice_applied") this.addSlice(this.getAccumulator(state), event);

    for (const { code, part, count = 1 } of listViolations(event)) {
      if (REFUSAL_STATUS[code as RefusalCode] !== LIMIT_STATUS) continue;

      // A requester can name any part, so only those with a limit bound are counted separately.
      const { limits } = this.getAccumulator(state);
      const record = findRecord(limits, code, part) ?? findRecord(limits, code, null) ?? createEmptyRecord(code);
      if (!limits.includes(record)) limits.push(record);
      record[event.type === "stop_latched" ? "stops" : "refusals"] += count;
    }
  }

  /** Each envelope's limits, ordered by relative margin. */
  getRecords(): EnvelopeRecord[] {
    return [...this.accumulators.values()].map(({ source, envelope_digest, limits, bounds, extremes }) => {
      const order = extremes.length > 0 ? computeMargins(bounds, extremes) : bounds;
      const ranked = order.map(({ code, part }) => findRecord(limits, code, part) as LimitRecord);
      return { source, envelope_digest, limits: [...new Set([...ranked, ...limits])] };
    });
  }

  private addSlice({ bounds, limits, extremes }: Accumulator, slice: EventByType<"slice_applied">): void {
    const { proposal_id, seq } = slice;
    mergeExtremes(extremes, slice.extremes);

    for (const [index, record] of limits.slice(0, bounds.length).entries()) {
      const reached = getExtremes(extremes, index);
      if (reached[0] === record.reached?.[0] && reached[1] === record.reached[1]) continue;

      record.reached = reached;
      for (const { margin, limit, worst } of computeMargins(bounds.slice(index, index + 1), reached)) {
        if (!record.closest || margin < record.closest.margin)
          record.closest = { margin, limit, worst, proposal_id, seq };
      }
    }
  }

  private getAccumulator(state: SourceState): Accumulator {
    const { source } = state.data;
    const { envelope_digest } = state.setup;
    const key = `${source} ${envelope_digest} ${state.machine.description.model_sha256}`;

    return this.accumulators.getOrInsertComputed(key, () => {
      const { limitBounds: bounds } = state;
      const limits = bounds.map(({ code, part, unit, lo, hi }): LimitRecord => {
        return { ...createEmptyRecord(code), part, unit, bounds: [lo, hi] };
      });
      return { source, envelope_digest, limits, bounds, extremes: [] };
    });
  }
}

function listViolations(event: Event): { code: string; part?: string; count?: number }[] {
  if (event.type === "refused" || event.type === "request_refused") return [event.refusal];
  if (event.type === "refusals_counted") return Object.entries(event.counts).map(([code, count]) => ({ code, count }));
  return event.type === "stop_latched" && event.violation ? [event.violation] : [];
}

function findRecord(limits: LimitRecord[], code: string, part: string | null | undefined): LimitRecord | undefined {
  return limits.find((each) => each.code === code && each.part === part);
}

function createEmptyRecord(code: string): LimitRecord {
  return { code, part: null, unit: null, bounds: null, reached: null, closest: null, refusals: 0, stops: 0 };
}
