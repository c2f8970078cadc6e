import type { Action, SetupChoice } from "./actions.js";

import { type Request, RequestDriver } from "./request-driver.js";
import { FIRST_EXCLUDING_ENVELOPE, type Simulation } from "./simulation/simulation.js";
import type { SourceHarness } from "./simulation/source-harness.js";
import { pickItem } from "./variants.js";

/** Channel and log hops between a request and its reply. */
const HOP_COUNT = 6;
/** A clear, a proposal and two approvals. */
const MAX_CUE_ACTIONS = 4;
const MOVE_WAIT_MS = 150;
const READY_TIMEOUT_MS = 600;
/** Recoveries whose `aim.place` reaches this are preceded by a violation, which is otherwise rare. */
const FORCED_RECOVERY_THRESHOLD = 700;

export class ActionExecutor {
  private readonly drivers = new Map<SourceHarness, RequestDriver>();

  constructor(private readonly cell: Simulation) {}

  async startCell(): Promise<void> {
    const { cell } = this;
    cell.start();
    await cell.completeStep();
    await cell.advance(READY_TIMEOUT_MS, () => cell.isReady);
  }

  async executeAction(action: Action): Promise<void> {
    const { cell } = this;
    const { context } = cell;
    const harness = pickItem(cell.harnesses, action.site);

    if (action.kind === "proceed" && harness.isServed && !harness.isReady) {
      return this.waitUntil(harness.state.attached ? MOVE_WAIT_MS : READY_TIMEOUT_MS, () => harness.isReady);
    }

    if ("cue" in action && action.cue) await this.driveToState(action.cue, harness);
    if (action.kind === "recover" && action.aim.place >= FORCED_RECOVERY_THRESHOLD) await this.forceViolation(harness);
    if (cell.failed) return;

    this.dispatchAction(action, harness);
    await cell.completeStep();

    const lastStep = context.steps + action.pause.steps;
    await this.waitUntil(action.pause.ms + HOP_COUNT * context.conditions.latency_ms, () => context.steps >= lastStep);
  }

  /** Performs `proceed` actions until the source is in the state `cue`, or gives up. */
  private async driveToState(cue: string, harness: SourceHarness) {
    const { cell } = this;
    const { state } = harness;

    for (let attempt = 0; attempt < MAX_CUE_ACTIONS && harness.isReady && !cell.failed; attempt++) {
      const isWaiting = state.live.size > 0 && !state.isStopped;
      if (isWaiting && cue === "waiting") return;

      const aim = { style: "near", target: state.seq, place: (state.seq * 377) % 1001 } as const;
      this.sendRequest({ kind: "proceed", site: 0, who: state.seq, aim, pause: { ms: 0, steps: 0 } }, harness);
      await cell.completeStep();
      if (isWaiting && cue === "approving") return;

      await cell.advance(HOP_COUNT * cell.context.conditions.latency_ms);
    }
  }

  private async forceViolation(harness: SourceHarness) {
    const { cell } = this;
    await this.waitUntil(READY_TIMEOUT_MS, () => harness.isReady);
    if (cell.failed || !harness.isReady || harness.state.description.tools) return;

    const { epoch } = harness.state;
    this.restartBridge({ ...cell.setupChoice, envelope: FIRST_EXCLUDING_ENVELOPE });
    await cell.completeStep();
    await this.waitUntil(READY_TIMEOUT_MS, () => harness.state.epoch > epoch && harness.isReady);
  }

  private restartBridge(choice?: SetupChoice) {
    const { cell } = this;
    cell.context.recordFault("bridge restarts");
    void Promise.all(cell.processes.map((each) => each.close())).then(() => cell.start(choice));
  }

  private async waitUntil(ms: number, isDone: () => boolean) {
    const { clock, story } = this.cell.context;
    const startMs = clock.getMonotonicMs();

    await this.cell.advance(ms, isDone);
    const elapsedMs = clock.getMonotonicMs() - startMs;
    if (!story || elapsedMs < 10) return;

    const [, earlierMs] = /^\((\d+) ms have passed/.exec(story.at(-1) ?? "") ?? [];
    if (earlierMs) story.pop();
    story.push(`(${Math.round(Number(earlierMs ?? 0) + elapsedMs)} ms have passed.)`);
  }

  private dispatchAction(action: Action, harness: SourceHarness) {
    const { cell } = this;
    const { context } = cell;
    const newest = cell.processes.at(-1);

    switch (action.kind) {
      case "log":
        cell.log.injector.plan = { ...action };
        break;
      case "wire":
        (action.toRunner ? harness.toRunner : harness.toBridge).injector.plan = { ...action };
        break;
      case "simulator": {
        // A diverging twin is equivalent to a diverging real simulator.
        const role = action.twin && action.fault !== "simulator departs from its twin" ? "twin" : "real";
        harness.host.injectors[role].plan = { ...action, times: action.skip % 4 === 3 ? 2 : 1, ms: 0 };
        break;
      }
      case "lie":
        harness.host.injectors.report.plan = { ...action, times: 1, ms: 0 };
        break;
      case "runner":
        harness.host.injectFault(action.fault, action.ms);
        break;
      case "jump":
        context.recordFault(action.ms > 0 ? "clock jumps ahead" : "clock jumps back", 0, `${action.ms / 1000} s`);
        context.clock.shiftWallClock(action.ms);
        break;
      case "crash":
        if (action.effects === 0) newest?.crash();
        else if (newest) newest.effectsLeft = action.effects;
        return;
      case "restart":
        this.restartBridge(action.changed ? action.terms : undefined);
        break;
      case "rival":
        if (newest) context.recordFault("second owner");
        cell.start(action.changed ? action.terms : undefined);
        break;
      default:
        this.sendRequest(action, harness);
    }
  }

  /** Starts a bridge instead if none can take the request. */
  private sendRequest(action: Request, harness: SourceHarness) {
    const { cell } = this;
    const serving = cell.processes.filter(({ gate }) => gate).reverse();
    const isStarting = serving.length < cell.processes.length;

    if (!isStarting && (serving.length === 0 || (action.kind === "proceed" && !harness.isServed))) cell.start();
    else if (serving.length > 0 && harness.state.description) {
      const process = pickItem(serving, action.kind === "proceed" ? 0 : action.door);
      this.drivers.getOrInsertComputed(harness, () => new RequestDriver(cell, harness)).dispatchAction(action, process);
    }
  }
}
