/** `stamp` is the time in a message's header, and `log` is the recorder's. */
export type Clock = "stamp" | "log";
export type Times = Record<Clock, bigint>;

/** Stamps from two publishers on one clock may differ by this much. */
export const MAX_SKEW_NS = 1_000_000_000n;
/** A stamp that advances this much more than the log time is from another clock, at any rate. */
const MAX_STAMP_JUMP_NS = 3_600_000_000_000n;
/** A stamp has jumped if it advances this many times faster than the median rate. */
const MAX_RATE_RATIO = 4;
/** Above this median rate a program wrote the recording, and its log times measure only the writing. */
const MAX_SIMULATION_RATE = 100;
const MAX_RATE_SAMPLES = 10_000;

/** Selects `stamp` if the stamps are from one continuous clock, and otherwise `log`. */
export class ClockSelector {
  private firstStamp: bigint | undefined;
  private latest: Times | undefined;
  private hasDiscontinuity = false;
  /** Stamp time per log time, between consecutive messages. The first value decides a tie in favour of real time. */
  private readonly rates = [1];
  private maxRate = 0;

  /** Must be called in the order of recording. */
  addMessage({ stamp, log }: Times): void {
    const previous = this.latest ?? { stamp, log };
    const [stampDelta, logDelta] = [stamp - previous.stamp, log - previous.log];
    this.firstStamp ??= stamp;
    this.latest = { stamp: stampDelta > 0n ? stamp : previous.stamp, log };

    if (stampDelta < -MAX_SKEW_NS || stampDelta - logDelta > MAX_STAMP_JUMP_NS) this.hasDiscontinuity = true;
    if (stampDelta > 0n && this.rates.length < MAX_RATE_SAMPLES) this.rates.push(Number(stampDelta) / Number(logDelta));
    if (stampDelta > MAX_SKEW_NS)
      this.maxRate = Math.max(this.maxRate, Number(stampDelta - MAX_SKEW_NS) / Number(logDelta));
  }

  selectClock(): Clock {
    const medianRate = Float64Array.from(this.rates).sort()[(this.rates.length - 1) >> 1] as number;
    const hasJump = medianRate <= MAX_SIMULATION_RATE && this.maxRate > MAX_RATE_RATIO * Math.max(1, medianRate);
    return this.hasDiscontinuity || hasJump || this.latest?.stamp === this.firstStamp ? "log" : "stamp";
  }
}
