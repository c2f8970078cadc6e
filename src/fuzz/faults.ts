export const LOG_FAULTS = [
  "append fails",
  "append is slow",
  "append's reply is slow",
  "append's reply is lost",
  "append fails, then lands",
  "log goes down",
  "log goes down after an append",
] as const;
export type LogFault = (typeof LOG_FAULTS)[number];

export const CHANNEL_FAULTS = ["message is lost", "message is late", "message is doubled", "wire is cut"] as const;
export type ChannelFault = (typeof CHANNEL_FAULTS)[number];

export const SIMULATOR_FAULTS = [
  "simulator throws",
  "simulator reads NaN",
  "simulator warns",
  "simulator cannot restore",
  "simulator departs from its twin",
] as const;
export type SimulatorFault = (typeof SIMULATOR_FAULTS)[number];

export const RUNNER_FAULTS = ["runner crashes", "runner vanishes", "runner goes silent"] as const;
export type RunnerFault = (typeof RUNNER_FAULTS)[number];

export const REPORT_FAULTS = [
  "report is malformed",
  "report contradicts itself",
  "report skips steps",
  "report hides a violation",
  "report forges a state",
  "runner claims another model",
  "runner is not simulated",
] as const;
export type ReportFault = (typeof REPORT_FAULTS)[number];

export const FAULTS = [
  ...LOG_FAULTS,
  ...CHANNEL_FAULTS,
  ...SIMULATOR_FAULTS,
  ...RUNNER_FAULTS,
  ...REPORT_FAULTS,
  "messages are reordered",
  "bridge crashes",
  "bridge restarts",
  "second owner",
  "clock jumps ahead",
  "clock jumps back",
  "flood of requests",
  "log is altered",
  "log loses its tail",
] as const;
export type Fault = (typeof FAULTS)[number];

/** Any other error that escapes is a finding. */
export class InjectedFaultError extends Error {
  override name = "InjectedFaultError";
}

/** A fault that skips `skip` opportunities, then fires `times` times. */
export interface FaultPlan<Kind extends Fault> {
  fault: Kind;
  skip: number;
  times: number;
  ms: number;
}

/** One injection point. It mutates its `plan`. */
export class FaultInjector<Kind extends Fault> {
  plan: FaultPlan<Kind> | undefined;

  /** Consumes `count` opportunities, and returns the plan if it fires. */
  pollFault(count = 1): FaultPlan<Kind> | undefined {
    const { plan } = this;
    if (!plan) return undefined;

    plan.skip -= count;
    if (plan.skip >= 0) return undefined;

    if (--plan.times === 0) this.plan = undefined;
    return plan;
  }
}
