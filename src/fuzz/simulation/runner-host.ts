import type { Simulator } from "../../device/device.js";
import type { FromRunner, ToRunner } from "../../protocol/runner-messages.js";
import { Runner } from "../../runner/runner.js";
import type { SimulatorOracle } from "../checker/simulator-oracle.js";
import type { SourceChecker } from "../checker/source-checker.js";
import {
  FaultInjector,
  InjectedFaultError,
  type ReportFault,
  type RunnerFault,
  type SimulatorFault,
} from "../faults.js";
import type { FuzzSource } from "../fuzz-source.js";
import { corruptReport } from "./corrupt-reports.js";
import { FaultySimulator } from "./faulty-simulator.js";
import type { RunContext } from "./run-context.js";

const RESPAWN_MS = 500;

export interface HostOptions {
  checker: SourceChecker;
  oracle: SimulatorOracle;
  send(message: FromRunner): void;
  onLost(cause: string): void;
}

export class RunnerHost {
  readonly injectors = {
    real: new FaultInjector<SimulatorFault>(),
    twin: new FaultInjector<SimulatorFault>(),
    report: new FaultInjector<ReportFault>(),
  };
  source: FuzzSource | undefined;

  private runner: Runner | undefined;
  private readonly acquired: Simulator[] = [];
  private silentUntilMs = 0;
  private cancelRespawn: (() => void) | undefined;

  constructor(
    private readonly context: RunContext,
    private readonly options: HostOptions,
  ) {}

  start(source: FuzzSource): void {
    this.end();
    this.source = source;

    const { device, description } = source.spec;
    const runner: Runner = new Runner({
      id: `runner_${this.context.generateId()}`,
      description,
      device: { description: device.description, createSimulator: () => this.createSimulator(source) },
      clock: this.context.createClock((action) => this.runTask(runner, action)),
      send: (message) => this.sendMessage(message),
    });
    this.runner = runner;
  }

  end(): void {
    this.cancelRespawn?.();
    this.runner?.close();
    this.runner = undefined;
    this.source?.releaseSimulators(this.acquired);
    this.source = undefined;
    this.silentUntilMs = 0;
    this.options.oracle.onRunnerEnded();
  }

  /** Ends the runner and starts another after `RESPAWN_MS`. With `cause`, notifies the bridges. */
  replaceRunner(cause?: string): void {
    const { source } = this;
    if (!source || !this.runner) return;

    this.end();
    this.source = source;
    this.cancelRespawn = this.context.clock.setTimeout(RESPAWN_MS, () => this.start(source));
    if (cause) this.options.onLost(cause);
  }

  injectFault(fault: RunnerFault, ms: number): void {
    this.context.recordFault(fault, fault === "runner goes silent" ? ms : RESPAWN_MS);
    if (fault === "runner goes silent") this.silentUntilMs = this.context.clock.getMonotonicMs() + ms;
    else this.replaceRunner(fault === "runner crashes" ? "it crashed" : undefined);
  }

  receive(message: ToRunner): void {
    const { runner } = this;
    const { checker, oracle } = this.options;

    this.runTask(runner, () => {
      oracle.onRunnerInput(message);
      checker.jobs.onRunnerInput(message);
      runner?.receive(message);
      oracle.onRunnerInput(undefined);
    });
  }

  private runTask(runner: Runner | undefined, action: () => void) {
    const { clock } = this.context;
    if (!runner || runner !== this.runner) return;

    const silentMs = this.silentUntilMs - clock.getMonotonicMs();
    if (silentMs > 0) return void clock.setTimeout(silentMs, () => this.runTask(runner, action));

    try {
      action();
    } catch (error) {
      if (!(error instanceof InjectedFaultError))
        this.options.checker.addFinding(0, `the runner threw ${(error as Error).stack}`);
      this.options.oracle.onRunnerInput(undefined);
      this.replaceRunner("it threw");
    }
  }

  private sendMessage(message: FromRunner) {
    const { checker, oracle, send } = this.options;
    oracle.onRunnerOutput(message);
    if (message.type === "report") checker.jobs.onRunnerOutput(message);

    const fault = this.injectors.report.plan?.fault;
    const report = fault && message.type === "report" && corruptReport(fault, message, oracle.execution?.holding);
    if (!report || !this.injectors.report.pollFault()) return void send(message);

    this.context.recordFault(fault);
    send(report);
  }

  /** A runner creates its real simulator first, then the twin. */
  private createSimulator(source: FuzzSource): Simulator {
    const { checker, oracle } = this.options;
    const role = this.acquired.length === 0 ? "real" : "twin";
    const joint = source.spec.description.joints.find(({ drive }) => drive === "servo")?.id;

    const onFault = (fault: SimulatorFault) => {
      if (fault === "simulator departs from its twin") checker.matchesTwin = false;
      this.context.recordFault(fault, 0, role === "real" ? "the real one" : "the twin");
    };

    const inner = source.acquireSimulator();
    this.acquired.push(inner);
    const onStep = role === "twin" ? () => void checker.jobs.twinSteps++ : undefined;
    const faults = { injector: this.injectors[role], joint, onFault, onStep };
    return new FaultySimulator(inner, faults, role === "real" ? oracle : undefined);
  }
}
