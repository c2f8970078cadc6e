import type { Log } from "../../log/log.js";
import type { Clock } from "../../runner/clock.js";
import type { Finding } from "../checker/promises.js";
import { addCount, type Coverage } from "../coverage.js";
import type { Fault } from "../faults.js";
import type { Conditions } from "../scenario.js";
import { SimulatedClock } from "../simulated-clock.js";

export class RunContext {
  readonly clock = new SimulatedClock();
  readonly findings: Finding[] = [];

  steps = 0;
  /** The monotonic time at which all faults so far have ended. */
  faultsEndMs = 0;
  private lastId = 0;

  constructor(
    readonly conditions: Conditions,
    readonly store: Log,
    readonly coverage: Coverage,
    /** The human-readable trace, if requested. */
    readonly story?: string[],
  ) {}

  readonly generateId = () => String(++this.lastId);

  recordFault(fault: Fault, durationMs = 0, detail = ""): void {
    addCount(this.coverage.faults, fault);
    this.faultsEndMs = Math.max(this.faultsEndMs, this.clock.getMonotonicMs() + durationMs);
    this.story?.push(`Fault: ${fault}${detail && ` (${detail})`}${durationMs > 0 ? `, for ${durationMs} ms` : ""}.`);
  }

  /** A clock whose callbacks go through `dispatch`, so that they can end with their process. */
  createClock(dispatch: (action: () => void) => void): Clock {
    const { clock } = this;
    return {
      getTimeMs: () => clock.getTimeMs(),
      getMonotonicMs: () => clock.getMonotonicMs(),
      setTimeout: (delayMs, action) => clock.setTimeout(delayMs, () => dispatch(action)),
      setImmediate: (action) => clock.setImmediate(() => dispatch(action)),
    };
  }
}
