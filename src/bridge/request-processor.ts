import { decideDryRun } from "../decisions/approve.js";
import { attachPlan, attachPrediction, type Decision, type RequestContext } from "../decisions/decision.js";
import { decideExpiry } from "../decisions/invalidation.js";
import { decideRequest } from "../decisions/requests.js";
import type { Event } from "../events/events.js";
import type { Plan } from "../events/motion.js";
import { type Refused, refuse, succeed } from "../events/refusal.js";
import type { LiveProposal } from "../projections/live-proposal.js";
import { serializeEnvelope } from "../protocol/envelope-json.js";
import type { Prediction } from "../protocol/motion-reports.js";
import type { BridgeContext } from "./bridge-context.js";
import type { StartedJob } from "./job-table.js";
import { AppendFailedError } from "./journal.js";
import { RefusalRateLimiter } from "./refusal-rate-limiter.js";
import { isRecovery, type QueuedRequest, RequestQueue } from "./request-queue.js";
import { CANCELLED } from "./source-service.js";

/** A job in the runner, or its `result` until a decision takes it. */
interface Progress<Result> {
  result?: Result;
  cancel(): void;
}

/**
 * Decides a source's requests one at a time. A request that needs planning or a dry run returns to the queue until the
 * runner has answered, so no decision waits for another requester's job.
 */
export class RequestProcessor {
  readonly refusalLimiter = new RefusalRateLimiter();
  readonly queue = new RequestQueue();
  private readonly requestJobs = new Map<QueuedRequest, Progress<RequestContext>>();
  private readonly approvalJobs = new Map<LiveProposal, Progress<Prediction>>();
  /** Identifies the state that the jobs started from. */
  private jobBasis = "";

  constructor(private readonly bridge: BridgeContext) {}

  get hasJobs(): boolean {
    return this.requestJobs.size > 0;
  }

  /** True if a request is ready to be decided. */
  get hasBacklog(): boolean {
    return this.queue.findNext((each) => this.isReady(each)) !== undefined;
  }

  /** Refuses the request if the queue is full. */
  enqueue(queued: QueuedRequest): void {
    if (this.queue.enqueue(queued)) return void this.bridge.wakeLoop();

    this.refusalLimiter.countRefusals(queued.context.by.id, "overloaded", this.bridge.clock.getMonotonicMs());
    const message = "Too many requests are waiting for this source. Wait for an answer before asking again.";
    queued.resolve(refuse("overloaded", message));
  }

  /** Has no effect once the request is decided. */
  cancel(queued: QueuedRequest): void {
    if (!this.queue.remove(queued)) return;

    this.takeResult(queued);
    queued.resolve(CANCELLED);
    this.bridge.wakeLoop();
  }

  refuseAll(refusal: Refused): void {
    this.discardJobs();
    for (const { resolve } of this.queue.drain()) resolve(refusal);
  }

  /** Must be called after each commit. If the state has changed, every request is decided again from its start. */
  discardStaleJobs(): void {
    const { name, data } = this.bridge.state;
    const basis = `${name} ${data.epoch} ${data.revision} ${data.machine?.observed.seq}`;
    if (basis !== this.jobBasis) this.discardJobs();
    this.jobBasis = basis;
  }

  /** Returns false if no request is ready. */
  async processNextRequest(): Promise<boolean> {
    const queued = this.queue.dequeue((each) => this.isReady(each));
    if (!queued) return false;

    try {
      await this.handleRequest(queued, this.takeResult(queued) ?? queued.context);
    } catch (error) {
      queued.resolve(error instanceof AppendFailedError ? error.toRefusal() : refuse("internal", "The bridge failed."));
      throw error;
    }
    return true;
  }

  /** Commits due expiries and refusal counts. Returns undefined if none is due, so that the loop need not yield. */
  commitTimedEvents(): Promise<Event[]> | undefined {
    const { state, clock, commit } = this.bridge;
    const nowMs = clock.getTimeMs();
    const counts = this.refusalLimiter.takeDueCounts(clock.getMonotonicMs());
    const events = [...decideExpiry(state, nowMs), ...counts];
    if (events.length === 0) return undefined;

    return commit(events, nowMs).catch((error) => {
      this.refusalLimiter.restoreCounts(counts, clock.getMonotonicMs());
      throw error;
    });
  }

  /** For a proposal whose preview could not be reused: starts its dry run, or decides it if that has ended. */
  async checkApprovedProposal(proposal: LiveProposal): Promise<void> {
    const { state, clock, commit } = this.bridge;
    const progress = this.approvalJobs.get(proposal);
    if (!progress) {
      const job = this.startDryRun(proposal.proposedEvent.plan, true);
      return this.trackJob(this.approvalJobs, proposal, job, ({ prediction }) => prediction);
    }
    if (!progress.result) return;

    const nowMs = clock.getTimeMs();
    this.approvalJobs.clear();
    await commit(decideDryRun(state, proposal, progress.result, nowMs), nowMs);
  }

  private isReady(queued: QueuedRequest): boolean {
    const { state, link } = this.bridge;
    const { kind } = queued.context.request;
    if (kind === "clear") return !link.isAttached || link.areStopsSynchronized;

    const progress = this.requestJobs.get(queued);
    if (progress) return progress.result !== undefined;
    // A free-running source cannot advance during a job, so overlapping jobs could stop its clock for ever.
    return !(kind === "propose" && this.hasJobs && state.machine.description.free_running);
  }

  private async handleRequest(queued: QueuedRequest, context: RequestContext): Promise<void> {
    const { state, clock, commit } = this.bridge;
    const nowMs = clock.getTimeMs();
    const decision = decideRequest(state, context, nowMs);

    switch (decision.kind) {
      case "granted":
        return queued.resolve(succeed({ kind: "recorded", events: await commit(decision.events, nowMs) }));
      case "refused": {
        const { refusal, events } = decision;
        if (this.refusalLimiter.admitRefusal(context.by.id, refusal.code, clock.getMonotonicMs(), events)) {
          await commit(events, nowMs);
        }
        return queued.resolve({ ok: false, error: refusal });
      }
      case "plan":
      case "dry_run":
        this.queue.requeue(queued);
        return this.startRequestJob(queued, context, decision);
      default:
        return queued.resolve(succeed(decision));
    }
  }

  private startRequestJob(
    queued: QueuedRequest,
    context: RequestContext,
    job: Decision & { kind: "plan" | "dry_run" },
  ) {
    const urgent = isRecovery(context);
    if (job.kind === "dry_run") {
      const started = this.startDryRun(job.draft.plan, urgent);
      return this.trackJob(this.requestJobs, queued, started, ({ prediction }) =>
        attachPrediction(context, job, prediction),
      );
    }

    const { state, link } = this.bridge;
    const retreat = state.machine.retreat ?? state.machine.home.setpoints;
    const inputs = {
      ...this.getJobInputs(urgent),
      arguments: job.arguments,
      max_iterations: job.maxIterations,
      retreat,
    };
    const started = link.jobs.startJob({ type: "plan", ...inputs });
    this.trackJob(this.requestJobs, queued, started, ({ planned }) => attachPlan(context, job, planned));
  }

  private startDryRun(plan: Plan, urgent: boolean) {
    return this.bridge.link.jobs.startJob({ type: "dry_run", plan, ...this.getJobInputs(urgent) });
  }

  private getJobInputs(urgent: boolean) {
    const { machine, setup } = this.bridge.state;
    return { snapshot: machine.snapshot, envelope_json: serializeEnvelope(setup.envelope), urgent };
  }

  /** A job that the link abandons is removed from `jobs`, so that it is started again. */
  private trackJob<Key, Reply, Result>(
    jobs: Map<Key, Progress<Result>>,
    key: Key,
    { result, cancel }: StartedJob<Reply>,
    convert: (reply: Reply) => Result,
  ): void {
    const progress: Progress<Result> = { cancel };
    jobs.set(key, progress);

    void result.then((reply) => {
      if (jobs.get(key) !== progress) return;
      if (reply) progress.result = convert(reply);
      else jobs.delete(key);
      this.bridge.wakeLoop();
    });
  }

  /** Cancels the request's job if it is still running. */
  private takeResult(queued: QueuedRequest): RequestContext | undefined {
    const progress = this.requestJobs.get(queued);
    this.requestJobs.delete(queued);
    progress?.cancel();
    return progress?.result;
  }

  private discardJobs(): void {
    for (const jobs of [this.requestJobs, this.approvalJobs]) {
      for (const { cancel } of jobs.values()) cancel();
      jobs.clear();
    }
  }
}
