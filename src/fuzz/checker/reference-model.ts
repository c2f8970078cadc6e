import { isDeepStrictEqual } from "node:util";
import type { Description, Snapshot } from "../../events/description.js";
import type { Event, EventByType } from "../../events/events.js";
import type { Setup } from "../../events/setup.js";
import { type Bound, buildBounds, filterViolatedBounds, ROUNDING, widenBounds } from "./bounds.js";

/** The largest backward clock step that counts as skew. */
const SKEW_MS = 5000;

export interface ProposalRecord {
  proposed: EventByType<"proposed">;
  stage: "waiting" | "approved" | "checked" | "moving" | "ended";
  approvers: string[];
  /** The clock was set back while it was live. */
  isAgeUnknown?: true;
  /** The codes with which it must now end: `stale`, `revoked` or `interrupted`. */
  endCodes: Set<string>;
  motion?: MotionRecord;
  ending?: Event;
}

export interface MotionRecord {
  entry: ProposalRecord;
  /** The `seq` of its `move_started`. */
  orderId: number;
  start: Snapshot;
  /** As at its start; a later owner may use another. */
  setup: Setup;
  description: Description;
  bounds: Bound[];
  step: number;
  hash: string;
  events: number;
  hold?: EventByType<"hold_began">;
  /** The bounds that the last slice before any hold violated, and those that any slice of the hold did. */
  violated: { beforeHold: Bound[]; inHold: Bound[] };
  rest?: EventByType<"came_to_rest">;
  /** A load unknown to the twin may have acted on it. */
  disturbed: boolean;
  interrupted: boolean;
}

/** The checker's fold of one source's log. It validates nothing, and accepts events in any order. */
export class ReferenceModel {
  seq = 0;
  epoch = 0;
  attached = false;
  isShutDown = true;
  setup!: Setup;
  description!: Description;
  bounds: Bound[] = [];
  home!: Snapshot;
  rest!: Snapshot;
  motion: MotionRecord | undefined;

  readonly proposals = new Map<string, ProposalRecord>();
  readonly live = new Set<ProposalRecord>();
  /** Keyed by the `seq` of each event that authorizes an order. */
  readonly ordered = new Map<number, MotionRecord>();
  activeStops: string[] = [];
  /** Each stop id, with the `seq` of the event that cleared it. */
  readonly stops = new Map<string, number>();
  /** Since the last setup change or backward clock step. */
  starts: number[] = [];
  /** Since the last setup change, for tools that have not been replaced. */
  offsets: { tool: string; step: number; size: number }[] = [];
  readonly pendingToolChanges = new Set<string>();

  private at = 0;
  private loadedUntilStep = 0;
  private readonly durations = new Map<number, number>();

  apply(event: Event): void {
    if (event.at < this.at) this.starts = [];
    if (this.isClockSetBack(event)) for (const entry of this.live) entry.isAgeUnknown = true;
    this.seq = event.seq;
    this.at = event.at;

    this.applyToSource(event);
    if ("proposal_id" in event) this.applyToProposal(event);
    if (this.motion) this.applyToMotion(this.motion, event);
  }

  get isStopped(): boolean {
    return this.activeStops.length > 0;
  }

  isClockSetBack({ at }: Event): boolean {
    return at < this.at - SKEW_MS;
  }

  private applyToSource(event: Event) {
    switch (event.type) {
      case "source_started":
        if (!isDeepStrictEqual(this.setup, event.setup)) {
          this.invalidate("stale", "waiting");
          this.starts = [];
          this.offsets = [];
        }
        this.setup = event.setup;
        this.detachRunner(event.seq);
        this.isShutDown = false;
        break;
      case "source_interrupted":
        this.detachRunner(event.seq);
        break;
      case "source_shut_down":
        this.isShutDown = true;
        break;
      case "runner_attached":
        this.attached = true;
        this.description = event.description;
        this.bounds = buildBounds(this.setup.envelope, event.description);
        if (event.new_episode) this.startEpisode(event.home);
        break;

      case "stop_latched":
        this.activeStops.push(event.stop_id);
        this.stops.set(event.stop_id, Infinity);
        for (const { approvers, stage, endCodes } of this.live) {
          if (approvers.length > 0 && stage !== "moving") endCodes.add("revoked");
        }
        break;
      case "stop_cleared":
        for (const stop_id of this.activeStops.splice(0)) this.stops.set(stop_id, event.seq);
        break;
      case "episode_reset":
        this.startEpisode(this.home);
        break;
      case "ticked":
        this.rest = event.snapshot;
        this.pendingToolChanges.clear();
        break;
      case "tool_changed":
        this.pendingToolChanges.add(event.tool);
        this.offsets = this.offsets.filter(({ tool }) => tool !== event.tool);
        this.invalidate("stale", "waiting");
        break;
      case "disturbed":
        this.durations.set(event.disturbance.id, event.disturbance.duration_steps ?? Infinity);
        this.invalidate("stale", "waiting");
        break;
    }
  }

  private applyToProposal(event: Event & { proposal_id: string }) {
    if (event.type === "proposed") {
      const entry: ProposalRecord = {
        proposed: event,
        stage: "waiting",
        approvers: [],

        endCodes: new Set(),
      };
      this.proposals.set(event.proposal_id, entry);
      this.live.add(entry);
    }

    const entry = this.proposals.get(event.proposal_id);
    if (!entry) return;

    switch (event.type) {
      case "endorsed":
        entry.approvers.push(event.by.id);
        break;
      case "approved":
        entry.approvers.push(event.by.id);
        entry.stage = "approved";
        this.invalidate("stale", "waiting");
        break;
      case "dry_run_checked":
        entry.stage = "checked";
        break;
      case "move_started":
        this.startMotion(entry, event);
        break;
      case "refused":
      case "recommended":
      case "verified":
      case "failed":
      case "stopped":
        entry.stage = "ended";
        entry.ending = event;
        this.live.delete(entry);
        break;
    }
  }

  private applyToMotion(motion: MotionRecord, event: Event) {
    switch (event.type) {
      case "runner_attached":
        this.ordered.set(event.seq, motion);
        return;
      case "slice_applied":
        motion.step = event.step;
        motion.hash = event.state_hash;
        if (motion.hold) motion.violated.inHold.push(...filterViolatedBounds(this.bounds, event.readings, ROUNDING));
        else motion.violated.beforeHold = filterViolatedBounds(motion.bounds, event.readings, ROUNDING);
        break;
      case "disturbance_began":
        motion.disturbed = true;
        this.loadedUntilStep = Math.max(this.loadedUntilStep, event.from_step + (this.durations.get(event.id) ?? 0));
        break;
      case "hold_began":
        motion.hold = event;
        break;
      case "came_to_rest":
        motion.rest = event;
        if (!motion.hold && event.abandoned === undefined) this.recordOffsets(motion);
        this.rest = event.snapshot;
        this.motion = undefined;
        break;
      default:
        if (!("proposal_id" in event) || event.proposal_id !== motion.entry.proposed.proposal_id) return;
    }
    if (event.seq > motion.orderId) motion.events++;
  }

  private startMotion(entry: ProposalRecord, { seq, at }: EventByType<"move_started">) {
    const { rest: start, setup, description } = this;
    const bounds =
      entry.proposed.proposal.command === "recover" ? widenBounds(this.bounds, start.readings) : this.bounds;
    const origin = { entry, orderId: seq, start, setup, description, bounds, step: start.step, hash: start.hash };

    this.motion = {
      ...origin,
      violated: { beforeHold: [], inHold: [] },
      events: 0,
      disturbed: this.loadedUntilStep > start.step,
      interrupted: false,
    };
    entry.motion = this.motion;
    entry.stage = "moving";
    this.ordered.set(seq, this.motion);
    this.starts.push(at);
  }

  private recordOffsets({ entry, start }: MotionRecord) {
    for (const { target: tool, value } of entry.proposed.proposal.targets) {
      const from = start.readings.offsets?.[this.description.tools?.indexOf(tool) ?? -1];
      if (typeof from === "number") this.offsets.push({ tool, step: start.step, size: Math.abs(value - from) });
    }
  }

  private detachRunner(epoch: number) {
    this.epoch = epoch;
    this.attached = false;
    if (this.motion) this.motion.interrupted = true;
    for (const stage of ["approved", "checked", "moving"] as const) this.invalidate("interrupted", stage);
  }

  private startEpisode(home: Snapshot) {
    this.home = home;
    this.rest = home;
    this.loadedUntilStep = 0;
    this.offsets = [];
    this.invalidate("stale", "waiting");
  }

  private invalidate(code: string, stage: ProposalRecord["stage"]) {
    for (const entry of this.live) if (entry.stage === stage) entry.endCodes.add(code);
  }
}
