import type { Event, UncommittedEvent } from "../events/events.js";
import type { Stop } from "../events/motion.js";
import type { SourceState } from "../projections/source-state.js";
import type { Clock } from "../runner/clock.js";
import type { RunnerLink } from "./runner-link.js";

/** Dependencies that `SourceBridge` passes to its processors. Its loop serializes all calls. */
export interface BridgeContext {
  readonly state: SourceState;
  readonly link: RunnerLink;
  readonly clock: Clock;
  /** Appends, folds, then sends orders. Throws `AppendFailedError`. */
  commit(events: readonly UncommittedEvent[], nowMs?: number): Promise<Event[]>;
  /** Resolves with undefined if a stop or a link failure came first. `state` cannot change meanwhile. */
  awaitRunnerReply<Result>(reply: Promise<Result | undefined>): Promise<Result | undefined>;
  wakeLoop(): void;
  stop(stop: Stop): void;
  setError(message: string | null): void;
}
