import type { Simulator } from "../device/device.js";
import { takeReadings } from "./snapshots.js";

export interface Job<Result> {
  id: number;
  /** A person waits for it, so no other job runs until it has ended. */
  isUrgent: boolean;
  /** Such a job must begin by restoring the twin, and must convert an exception of the twin to a result. */
  usesTwin: boolean;
  /** It must yield about once a millisecond. */
  work: Generator<void, Result>;
}

/**
 * Runs jobs in round-robin order. They share one twin, whose state is saved and restored at each switch, so that a
 * job's result does not depend on the others.
 */
export class JobScheduler<Result> {
  /** The next job to run is the first urgent one, or else the first. */
  private jobs: Job<Result>[] = [];
  private current: Job<Result> | undefined;
  /** The job whose state the twin holds. */
  private twinOwner: Job<Result> | undefined;
  private readonly suspended = new WeakMap<Job<Result>, { bytes: Uint8Array } | { error: unknown }>();

  constructor(private readonly twin: Simulator) {}

  get isEmpty(): boolean {
    return this.jobs.length === 0;
  }

  get ids(): number[] {
    return this.jobs.map(({ id }) => id);
  }

  /** Ignores a duplicate of a job that has not ended. */
  addJob(job: Job<Result>): void {
    if (!this.ids.includes(job.id)) this.jobs.push(job);
  }

  removeJob(id: number): void {
    this.jobs = this.jobs.filter((job) => job.id !== id);
    if (this.twinOwner?.id === id) this.twinOwner = undefined;
  }

  clear(): void {
    this.jobs = [];
    this.twinOwner = undefined;
  }

  /** Moves the job that has just run behind the others. */
  endTurn(): void {
    const { current, jobs } = this;
    if (current && jobs.includes(current)) this.jobs = [...jobs.filter((job) => job !== current), current];
    this.current = undefined;
  }

  /** Runs this turn's job to its next yield. Returns undefined if there is no job. */
  runBurst(): IteratorResult<void, Result> | undefined {
    this.current ??= this.jobs.find(({ isUrgent }) => isUrgent) ?? this.jobs[0];
    const job = this.current;
    if (!job) return undefined;

    const next = job.usesTwin && job !== this.twinOwner ? this.switchTwin(job) : job.work.next();
    if (next.done) this.removeJob(job.id);
    return next;
  }

  private switchTwin(job: Job<Result>): IteratorResult<void, Result> {
    if (this.twinOwner) this.suspended.set(this.twinOwner, this.saveTwin());
    this.twinOwner = job;

    const saved = this.suspended.get(job);
    if (saved && "error" in saved) return job.work.throw(saved.error);
    try {
      if (saved) this.twin.restore(saved.bytes);
    } catch (error) {
      return job.work.throw(error);
    }
    return job.work.next();
  }

  private saveTwin() {
    try {
      // Throws on an engine warning, which a restore would erase.
      takeReadings(this.twin);
      return { bytes: this.twin.save() };
    } catch (error) {
      return { error };
    }
  }
}
