import type { Job, Report } from "../protocol/runner-messages.js";

type JobBody<Each = Job> = Each extends unknown ? Omit<Each, "v" | "epoch" | "runner"> : never;
type JobInputs<Each = JobBody> = Each extends unknown ? Omit<Each, "id"> : never;
type JobResult<Type extends Job["type"]> = NonNullable<Report[Type]>;

export interface StartedJob<Result> {
  /** Resolves with undefined if the job is cancelled first. */
  result: Promise<Result | undefined>;
  cancel(): void;
}

/**
 * The jobs whose results a bridge awaits. Every report lists the jobs that the runner has, so any lost or duplicated
 * message is repaired by sending the difference.
 */
export class JobTable {
  private readonly jobs = new Map<number, { body: JobBody; resolve(result?: unknown): void }>();
  private runningIds: number[] = [];
  private lastId = 0;

  constructor(private readonly send: (message: JobBody | { type: "cancel"; id: number }) => void) {}

  get isEmpty(): boolean {
    return this.jobs.size === 0;
  }

  startJob<Type extends Job["type"]>(inputs: JobInputs & { type: Type }): StartedJob<JobResult<Type>> {
    const { promise, resolve } = Promise.withResolvers<JobResult<Type> | undefined>();
    const body = { ...inputs, id: ++this.lastId } as JobBody;
    this.jobs.set(body.id, { body, resolve });
    this.send(body);

    const cancel = () => {
      if (this.settleJob(body.id)) this.send({ type: "cancel", id: body.id });
    };
    return { result: promise, cancel };
  }

  /** For a stop or a new epoch, at which the runner drops its jobs itself. */
  abandonAll(): void {
    for (const id of this.jobs.keys()) this.settleJob(id);
  }

  /** `isLatest` is false for a report that a later one has overtaken. */
  handleReport(report: Report, isLatest: boolean): void {
    for (const [id, { body }] of this.jobs) {
      if (report[body.type]?.id === id) this.settleJob(id, report[body.type]);
    }
    if (!isLatest) return;

    this.runningIds = report.job_ids ?? [];
    for (const id of this.runningIds) if (!this.jobs.has(id)) this.send({ type: "cancel", id });
  }

  resendMissing(): void {
    for (const [id, { body }] of this.jobs) if (!this.runningIds.includes(id)) this.send(body);
  }

  private settleJob(id: number, result?: unknown): boolean {
    this.jobs.get(id)?.resolve(result);
    return this.jobs.delete(id);
  }
}
