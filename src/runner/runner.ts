import { planMotion } from "../decisions/steps.js";
import type { Device, Simulator } from "../device/device.js";
import type { Description, Snapshot } from "../events/description.js";
import type { Envelope } from "../events/envelope.js";
import type { Stop } from "../events/motion.js";
import { EnvelopeParser } from "../protocol/envelope-json.js";
import {
  type FromRunner,
  getToRunnerSchema,
  type Job,
  type Order,
  type OrderByType,
  PROTOCOL_VERSION,
  type Report,
  type ToRunner,
} from "../protocol/runner-messages.js";
import type { CancelTimer, Clock } from "./clock.js";
import { executeDryRun } from "./dry-run.js";
import { JobScheduler } from "./job-scheduler.js";
import type { MachineContext } from "./motion-loop.js";
import { PacedMotion } from "./paced-motion.js";
import { restoreSnapshot, takeSnapshot } from "./snapshots.js";
import { StopLatch } from "./stop-latch.js";
import { runTicks } from "./ticks.js";

/** A turn is the stepping between two checks for messages, such as a stop. It serves one job at most. */
const MAX_TURN_MS = 1;
/** Bounds a turn when the clock does not move, as a simulated one may not. */
const MAX_TURN_BURSTS = 40;
const PACED_INTERVAL_MS = 10;
/** A free-running simulator that cannot catch up in this time lags the clock. */
const ADVANCE_TIMEOUT_MS = 1000;

type JobResult = Pick<Report, Job["type"]>;

export interface RunnerOptions {
  /** Unique to this instance. */
  id: string;
  device: Device;
  description: Description;
  clock: Clock;
  send(message: FromRunner): void;
}

/**
 * Executes the newest owner's orders on one simulator. It throws only if the simulator cannot save or restore;
 * its host should then replace it, and the state is rebuilt from the log.
 */
export class Runner {
  readonly home: Snapshot;
  private readonly real: Simulator;
  /** At the starting state until the first dry run. */
  readonly twin: Simulator;
  private readonly latch = new StopLatch();
  private readonly envelopes = new EnvelopeParser();

  private epoch = 0;
  private durableSeq = 0;
  private lastOrderId = 0;
  private serial = 0;
  /** The real simulator's step when there is no motion; null before the first restore. */
  private step: number | null = null;
  private motion: PacedMotion | undefined;
  private readonly jobs: JobScheduler<JobResult>;
  private turnQueued = false;
  private cancelTimer: CancelTimer | undefined;

  constructor(private readonly options: RunnerOptions) {
    this.real = options.device.createSimulator();
    this.twin = options.device.createSimulator();
    this.jobs = new JobScheduler(this.twin);
    this.home = takeSnapshot(this.real, 0);
    options.device.listen?.();
  }

  /** Drops a malformed message, as if it were lost. */
  receive(raw: unknown): void {
    const message = getToRunnerSchema(raw).safeParse(raw).data;
    if (!message || ("envelope_json" in message && !this.envelopes.parse(message.envelope_json))) return;

    if (message.type === "stop") this.handleStop(message.stop);
    else if (message.type === "hello") this.handleHello(message.epoch);
    else if (message.runner !== this.options.id) return;
    else if (message.epoch !== this.epoch) this.sendRejection(message.epoch, "epoch");
    else if (message.type === "recorded") this.handleRecorded(message);
    else if (message.type === "cancel") this.jobs.removeJob(message.id);
    else if ("id" in message) this.startJob(message);
    else this.handleOrder(message);
  }

  close(): void {
    this.cancelTimer?.();
    this.motion = undefined;
    this.jobs.clear();
  }

  private handleStop(stop: Stop): void {
    if (this.latch.latchStop(stop)) {
      this.motion?.hold(stop);
      this.jobs.clear();
    }
    this.sendReport({ held: stop.stop_id });
    this.queueTurn();
  }

  /** An `epoch` at or below `durableSeq` comes from an older owner or a truncated log. */
  private handleHello(epoch: number): void {
    if (epoch !== this.epoch) {
      if (epoch <= this.durableSeq) return void this.sendRejection(epoch, "epoch");

      this.step = this.motion?.step ?? this.step;
      this.close();
      this.epoch = this.durableSeq = this.lastOrderId = epoch;
    }
    this.sendReport({ hello: { description: this.options.description, home: this.home, step: this.step } });
  }

  private handleRecorded({ seq, order_id, count, stop_ids, poll }: Extract<ToRunner, { type: "recorded" }>): void {
    this.durableSeq = Math.max(this.durableSeq, seq);
    this.latch.markRecorded(stop_ids);
    if (this.motion?.order.order_id === order_id) this.motion.markRecorded(count);
    if (poll) this.sendReport({ progress: this.motion?.takeProgress(true) });
  }

  private startJob(job: Job): void {
    const { id, urgent = false, type } = job;
    const wasIdle = this.jobs.isEmpty;
    this.jobs.addJob({ id, isUrgent: urgent, usesTwin: type !== "plan", work: this.executeJob(job) });
    // Otherwise a turn is queued, and a burst of jobs would delay a stop by one turn each.
    if (wasIdle) this.runTurn();
  }

  private *executeJob(job: Job): Generator<void, JobResult> {
    const { description, clock } = this.options;
    const { id, snapshot } = job;

    if (job.type === "plan") {
      const machine = { description, snapshot, retreat: job.retreat, home: this.home };
      const state = { setup: this.getMachineContext(job), machine };
      return { plan: { id, planned: yield* planMotion(state, job.arguments, job.max_iterations) } };
    }
    if (job.type === "dry_run") {
      const context = { ...this.getMachineContext(job), plan: job.plan };
      return { dry_run: { id, prediction: yield* executeDryRun(this.twin, snapshot, context) } };
    }

    const deadlineMs = clock.getMonotonicMs() + ADVANCE_TIMEOUT_MS;
    const advanced = yield* runTicks(this.twin, description, job, () => clock.getMonotonicMs() < deadlineMs);
    return { advance: { id, advanced } };
  }

  /** Order ids increase, so a late or duplicate order is acknowledged and not executed. */
  private handleOrder(order: Order): void {
    if (order.order_id <= this.lastOrderId) return void this.sendReport({});

    this.lastOrderId = order.order_id;
    this.durableSeq = Math.max(this.durableSeq, order.order_id);

    if (order.type === "move") return void this.startMove(order);
    if (order.type === "disturb") this.motion?.disturb(order.disturbance);
    if (order.type === "recover") this.motion = this.createMotion(order);
    if (order.type === "restore") {
      restoreSnapshot(this.real, order.snapshot);
      this.motion = undefined;
      this.step = order.snapshot.step;
    }
    this.sendReport({});
    this.queueTurn();
  }

  private startMove(order: OrderByType<"move">): void {
    const isBusy = this.motion !== undefined && !this.motion.ended;
    const motion = isBusy ? undefined : this.createMotion(order);
    if (motion?.hash !== order.start_hash) return void this.sendRejection(order.epoch, "state");

    this.motion = motion;
    if (!this.latch.admitsOrder(order.stop_id)) motion.abandon("A stop reached the runner before the order did.");
    for (const disturbance of order.disturbances) motion.disturb(disturbance);
    this.runTurn();
  }

  private createMotion(order: OrderByType<"move" | "recover">): PacedMotion {
    return new PacedMotion(this.real, this.getMachineContext(order), order, this.options.clock);
  }

  /** `receive` has already validated `envelope_json`. */
  private getMachineContext({ envelope_json }: { envelope_json: string }): MachineContext {
    return { description: this.options.description, envelope: this.envelopes.parse(envelope_json) as Envelope };
  }

  private runTurn(): void {
    const { clock } = this.options;
    const { motion } = this;
    const deadlineMs = clock.getMonotonicMs() + MAX_TURN_MS;

    let hasWork = true;
    for (let burst = 0; hasWork && burst < MAX_TURN_BURSTS && clock.getMonotonicMs() <= deadlineMs; burst++) {
      hasWork = (motion?.runBurst() ?? false) || this.runJobBurst();
      if (motion?.isBatchDue()) this.reportProgress(motion);
    }
    this.jobs.endTurn();
    if (motion && (!hasWork || motion.ended || motion.stop)) this.reportProgress(motion);

    this.cancelTimer?.();
    this.cancelTimer = undefined;
    if (hasWork || !this.jobs.isEmpty) this.queueTurn();
    else if (motion && !motion.ended) this.cancelTimer = clock.setTimeout(PACED_INTERVAL_MS, () => this.runTurn());
  }

  private reportProgress(motion: PacedMotion): void {
    const progress = motion.takeProgress(false);
    if (progress) this.sendReport({ progress });
  }

  private queueTurn(): void {
    if (this.turnQueued) return;

    this.turnQueued = true;
    this.options.clock.setImmediate(() => {
      this.turnQueued = false;
      this.runTurn();
    });
  }

  /** Returns false if there is no job, or it has ended. */
  private runJobBurst(): boolean {
    const next = this.jobs.runBurst();
    if (next?.done) this.sendReport(next.value);
    return next?.done === false;
  }

  private sendReport(fields: Pick<Report, "held" | "hello" | "progress"> & JobResult): void {
    if (this.motion?.stop) this.latch.latchOwnStop(this.motion.stop.stop_id);

    this.options.send({
      v: PROTOCOL_VERSION,
      type: "report",
      runner: this.options.id,
      epoch: this.epoch,
      serial: ++this.serial,
      order_id: this.lastOrderId,
      stop_id: this.latch.latestStopId,
      unrecorded_stops: [...this.latch.unrecordedStops],
      ...(!this.jobs.isEmpty && { job_ids: this.jobs.ids }),
      ...fields,
    });
  }

  private sendRejection(epoch: number, cause: "epoch" | "state"): void {
    const runner = this.options.id;
    this.options.send({ v: PROTOCOL_VERSION, type: "rejected", runner, epoch, cause, seq: this.durableSeq });
  }
}
