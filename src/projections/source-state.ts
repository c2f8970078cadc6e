import { buildLimitBounds, type LimitBound } from "../envelope/bounds.js";
import type { Event } from "../events/events.js";
import { IllegalEventError, Lifecycle } from "../machines/lifecycle.js";
import { sourceMachine } from "../machines/source-machine.js";
import type { SourceStateName } from "../protocol/replies.js";
import { CHECKPOINT_LAYOUT, type Checkpoint, decodeCheckpoint, encodeCheckpoint } from "./checkpoint.js";
import { evolveSourceData, getOffsetContext } from "./evolve.js";
import { ProposalIndex } from "./proposal-index.js";
import { createSourceData, requireField, type SourceData } from "./source-data.js";

/** Tolerated clock skew between nodes. */
const CLOCK_SKEW_MS = 5000;
const SOURCE_EVENTS = new Set<string>(sourceMachine.events);

/** The fold of one source's events. Live and replayed events take the same `apply`; nothing else changes it. */
export class SourceState {
  readonly data: SourceData;
  readonly proposals: ProposalIndex;
  private readonly lifecycle: Lifecycle;
  private cachedBounds: LimitBound[] | undefined;

  private constructor({ data, lifecycle, proposals }: Checkpoint) {
    this.data = data;
    this.lifecycle = new Lifecycle(sourceMachine, lifecycle);
    this.proposals = new ProposalIndex(proposals);
  }

  static createEmpty(source: string): SourceState {
    return new SourceState({ data: createSourceData(source), proposals: { count: 0, live: [], ended: [] } });
  }

  /** The caller must have checked `text` against the hash in its `checkpointed` event. */
  static fromCheckpoint(text: string): SourceState {
    return new SourceState(decodeCheckpoint(text));
  }

  toCheckpoint(layout = CHECKPOINT_LAYOUT): string {
    return [...this.toCheckpointParts(layout)].join("");
  }

  /** No event may be applied until the last part has been read. */
  toCheckpointParts(layout = CHECKPOINT_LAYOUT): Generator<string, void> {
    const proposals = this.proposals.toCheckpoint();
    return encodeCheckpoint({ data: this.data, lifecycle: this.path, proposals }, layout);
  }

  /** The source machine's state as a dotted path, such as `stopped.holding`. */
  get path(): string {
    return this.lifecycle.state;
  }

  get name(): SourceStateName {
    return this.path.split(".")[0] as SourceStateName;
  }

  /** The latest latched stop. */
  get stop() {
    return this.data.stops.at(-1);
  }

  get setup() {
    return requireField(this.data, "setup");
  }

  get machine() {
    return requireField(this.data, "machine");
  }

  get activeMotion() {
    return requireField(this.data, "run");
  }

  get limitBounds(): LimitBound[] {
    this.cachedBounds ??= buildLimitBounds(this.setup.envelope, this.machine.description);
    return this.cachedBounds;
  }

  get offsetContext() {
    return getOffsetContext(this.data);
  }

  isClockSetBack(nowMs: number): boolean {
    return nowMs < this.data.at - CLOCK_SKEW_MS;
  }

  apply(event: Event): void {
    const { data } = this;
    if (event.seq !== data.seq + 1) throw new IllegalEventError(`seq is ${event.seq}; expected ${data.seq + 1}`);

    if (SOURCE_EVENTS.has(event.type)) this.lifecycle.send(event.type);
    evolveSourceData(data, event, this.proposals);
    if ("proposal_id" in event) this.proposals.apply(event);
    if (event.type === "source_started" || event.type === "runner_attached") this.cachedBounds = undefined;

    if (this.isClockSetBack(event.at)) data.set_back_seq = event.seq;
    if (data.machine?.observed.seq === event.seq) data.observed_at = event.at;
    data.seq = event.seq;
    data.at = event.at;
  }
}
