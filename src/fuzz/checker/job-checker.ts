import type { Report, ToRunner } from "../../protocol/runner-messages.js";
import type { Reporter } from "./promises.js";
import type { ReferenceModel } from "./reference-model.js";

/** The most steps that one job may take before the next gets the twin. */
const TURN_STEPS = 1000;
const BUDGET_S = 600;

type TwinJob = Extract<ToRunner, { type: "dry_run" | "advance" }>;

interface RunningJob {
  job: TwinJob;
  startTwinSteps: number;
  /** The other jobs that the runner has had at the same time. */
  peers: TwinJob[];
  isCancelled: boolean;
}

/** Checks, in steps of the twin, that jobs take turns, yield to urgent ones, end when cancelled and keep their budget. */
export class JobChecker {
  twinSteps = 0;
  private readonly running = new Map<string, RunningJob>();
  /** The reference steps of each dry run that was ordered since the last `resetBudget`. */
  private readonly orderedSteps = new Map<string, number>();
  private requestCount = 0;

  constructor(
    private readonly state: ReferenceModel,
    private readonly report: Reporter,
  ) {}

  /** Call at each commit, at which a request may restart, and at each call or answer. */
  resetBudget(requestChange = 0): void {
    this.requestCount += requestChange;
    this.orderedSteps.clear();
  }

  checkOrder(message: ToRunner): void {
    if (message.type !== "dry_run" || message.plan.kind !== "motion") return;

    const sum = (values: Iterable<number>) => [...values].reduce((total, value) => total + value, 0);
    this.orderedSteps.set(getKey(message), sum(message.plan.segments.map(({ steps }) => steps)));
    const orderedS = (sum(this.orderedSteps.values()) - 1) * this.state.description.step_s;
    const budgetCount = this.requestCount + (this.state.live.values().some(({ stage }) => stage !== "waiting") ? 1 : 0);
    if (orderedS > BUDGET_S * Math.max(1, budgetCount))
      this.report(14, `${budgetCount} requests had dry runs of ${Math.round(orderedS)} s`);
  }

  onRunnerInput(message: ToRunner): void {
    if (!("id" in message) || message.type === "plan") return;

    const known = this.running.get(getKey(message));
    if (message.type === "cancel") return void (known && Object.assign(known, { isCancelled: true }));

    const others = [...this.running.values()].filter((each) => each !== known);
    for (const { peers } of others) peers.push(message);
    const peers = others.map(({ job }) => job);
    this.running.set(getKey(message), { job: message, startTwinSteps: this.twinSteps, peers, isCancelled: false });
  }

  onRunnerOutput({ epoch, runner, dry_run, job_ids = [] }: Report): void {
    const ended = dry_run && this.running.get(getKey({ epoch, runner, id: dry_run.id }));
    if (ended?.isCancelled) this.report(14, "a dry run continued after it was cancelled");
    if (ended && "end_step" in dry_run.prediction)
      this.checkDelay(ended, dry_run.prediction.end_step - ended.job.snapshot.step);

    const keys = job_ids.map((id) => getKey({ epoch, runner, id }));
    for (const key of this.running.keys()) if (!keys.includes(key)) this.running.delete(key);
  }

  private checkDelay({ job, startTwinSteps, peers }: RunningJob, ownSteps: number) {
    if (peers.some(({ urgent }) => urgent)) return;

    const delaySteps = this.twinSteps - startTwinSteps - ownSteps;
    const allowedSteps = job.urgent ? 0 : peers.length * TURN_STEPS * (Math.floor(ownSteps / TURN_STEPS) + 2);
    const subject = job.urgent ? "a person's dry run" : `a dry run of ${ownSteps} steps`;
    if (delaySteps > allowedSteps)
      this.report(14, `${subject} waited for ${delaySteps} steps of ${peers.length} others`);
  }
}

function getKey({ runner, epoch, id }: { runner: string; epoch: number; id: number }): string {
  return `${runner} ${epoch} ${id}`;
}
