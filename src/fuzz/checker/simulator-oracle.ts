import { sha256, toCanonicalJson } from "../../events/digest.js";
import type { Event, EventByType } from "../../events/events.js";
import type { FromRunner, ToRunner } from "../../protocol/runner-messages.js";
import { ROUNDING } from "./bounds.js";
import { OrderExecution } from "./order-execution.js";
import type { Reporter } from "./promises.js";
import type { MotionRecord, ReferenceModel } from "./reference-model.js";
import type { ObservedSimulator } from "./step-limits.js";

/**
 * Compares the calls on one source's real simulator with the log. It uses the runner's messages only to attribute
 * steps to orders, never as evidence of the machine's state.
 */
export class SimulatorOracle {
  stopsReceived = 0;
  simulator!: ObservedSimulator;

  /** Those of the latest motion, across runners. */
  private executions: OrderExecution[] = [];
  execution: OrderExecution | undefined;
  /** The message being handled, until the runner first calls the simulator. */
  private incoming: ToRunner | undefined;
  /** The newest epoch and the uncleared stops that the current runner has received. */
  private epoch = 0;
  private readonly stops = new Set<string>();

  constructor(
    private readonly state: ReferenceModel,
    private readonly report: Reporter,
    private readonly getMonotonicMs: () => number,
  ) {}

  onRunnerEnded(): void {
    this.execution = undefined;
    this.epoch = 0;
    this.stops.clear();
  }

  checkOrder(message: ToRunner): void {
    const { state, report } = this;
    if (!("order_id" in message)) return;

    const motion = state.ordered.get(message.order_id);
    if (message.order_id > state.seq) report(10, `a ${message.type} order was sent before its event was durable`);
    else if (message.type === "recorded") {
      const overstated = message.seq > state.seq || message.count > (motion?.events ?? 0);
      if (overstated) report(10, "a recorded order is ahead of the log");
    } else if (message.type === "move") this.checkMoveOrder(message, motion);
  }

  /** Called with `message` before the runner handles it, and with `undefined` afterwards. */
  onRunnerInput(message: ToRunner | undefined): void {
    this.incoming = message;
    const { execution } = this;

    if (message?.type === "recorded" && message.order_id === execution?.order.order_id) {
      execution.confirmRecorded(message.count);
    }
    if (message?.type !== "stop") return;

    this.stopsReceived++;
    this.stops.add(message.stop.stop_id);
    if (execution) this.applyStops(execution);
  }

  onRunnerOutput(message: FromRunner): void {
    if (message.type !== "report" || message.epoch <= this.epoch) return;

    this.epoch = message.epoch;
    if (this.execution) this.execution.prohibition ??= [12, "a newer owner had taken over"];
  }

  beforeStep(): void {
    const execution = this.resolveExecution();
    if (!execution) this.report(2, "the machine was stepped without a recorded order");
    else if (execution.isDriving) execution.checkDrivenStep();
  }

  /** Called before the offset of `tool` is set to `value`, or without `value` before `tool` is replaced. */
  beforeToolUpdate(tool: number, value?: number): void {
    const execution = this.resolveExecution();
    const { description, entry } = execution?.motion ?? {};
    const approved = entry?.proposed.proposal.targets.find(({ target }) => target === description?.tools?.[tool]);

    if (!execution || !approved) this.report(2, "a tool was modified without a recorded order");
    else if (approved.value !== value) this.report(3, `an offset was set to ${value}; expected ${approved.value}`);
    else execution.checkDrivenStep();
  }

  /** `before` and `after` are the setpoints around the hold. */
  afterHold(before: ArrayLike<number>, after: ArrayLike<number>): void {
    const execution = this.resolveExecution();
    if (!execution) return;

    execution.holding = true;
    for (const [joint, { id, drive }] of execution.motion.description.joints.entries()) {
      if (drive === "gripper" && before[joint] !== after[joint]) this.report(9, `a hold changed the setpoint of ${id}`);
    }
  }

  checkEvent(event: Event): void {
    if (event.type === "slice_applied")
      this.compareState(event.proposal_id, event.step, event.state_hash, event.readings.pos);
    if (event.type === "came_to_rest") this.compareRest(event);
    if (event.type === "verified") this.compareOutcome(event);
  }

  private checkMoveOrder(order: Extract<ToRunner, { type: "move" }>, motion: MotionRecord | undefined) {
    if (motion?.orderId !== order.order_id) return void this.report(2, "an unapproved move was ordered");

    const { proposed } = motion.entry;
    // An offset applies at whichever tick it is approved.
    const plan = { ...proposed.plan, start_step: motion.start.step };
    if (!isSameJson(order.plan, plan) || !isSameJson(JSON.parse(order.envelope_json), motion.setup.envelope)) {
      this.report(3, `${proposed.proposal_id} was ordered with an unapproved plan or envelope`);
    }
  }

  /** An order counts as accepted once the runner calls the simulator while handling it. */
  resolveExecution(): OrderExecution | undefined {
    const order = this.incoming;
    if (!order) return this.execution;

    this.incoming = undefined;
    if (order.type === "restore") this.execution = undefined;
    if (order.type !== "move" && order.type !== "recover") return this.execution;

    const motion = this.state.ordered.get(order.order_id);
    this.execution = motion && new OrderExecution(order, motion, this.simulator, this.report, this.getMonotonicMs);
    if (this.execution) this.beginExecution(this.execution);
    return this.execution;
  }

  private beginExecution(execution: OrderExecution) {
    const earlier = this.executions.filter(({ motion }) => motion === execution.motion);
    this.executions = [...earlier, execution];

    if (execution.order.epoch < this.epoch) execution.prohibition ??= [12, "its order had a stale epoch"];
    if (earlier.some(({ hasMoved }) => hasMoved)) execution.prohibition ??= [3, `${execution.id} had run already`];
    this.applyStops(execution);
  }

  private applyStops(execution: OrderExecution) {
    for (const stop_id of this.stops) {
      const clearedSeq = this.state.stops.get(stop_id) ?? Infinity;
      if (clearedSeq < execution.order.order_id) this.stops.delete(stop_id);
      else execution.prohibition ??= [9, `${stop_id} had reached the runner`];
    }
  }

  private compareRest({ snapshot, abandoned, proposal_id: id }: EventByType<"came_to_rest">) {
    if (abandoned === undefined) this.compareState(id, snapshot.step, snapshot.hash, snapshot.readings.pos);
    else if (this.getExecutions(id).some(({ motion, hasMoved }) => hasMoved && !motion.interrupted)) {
      this.report(13, `${id} is recorded as abandoned, but the machine moved`);
    }
  }

  private compareState(id: string, step: number, hash: string, pos: unknown[]) {
    for (const { savedStates } of this.getExecutions(id)) {
      const saved = savedStates.find((each) => each.step === step && sha256(each.bytes) === hash);
      if (saved?.pos.every((actual, joint) => Math.abs(actual - (pos[joint] as number)) <= ROUNDING)) return;
    }

    const promise = this.executions.some(({ hasFailed }) => hasFailed) ? 8 : 13;
    this.report(promise, `the recorded state at step ${step} of ${id} was never validly reached`);
  }

  private getExecutions(proposalId: string): OrderExecution[] {
    return this.executions.filter(({ id }) => id === proposalId);
  }

  private compareOutcome({ proposal_id: id }: EventByType<"verified">) {
    const execution = this.getExecutions(id).find(({ hasMoved }) => hasMoved);
    if (!execution) return void this.report(7, `${id} is verified, but the machine did not move`);

    const { outcome, holding, motion } = execution;
    const [lo, hi] = motion.entry.proposed.proposal.expected_outcome.within;
    if (holding) this.report(7, `${id} is verified, but the machine was held`);
    if (outcome !== undefined && !(outcome >= lo && outcome <= hi)) {
      this.report(7, `${id} is verified, but the machine read ${outcome}, outside ${lo} to ${hi}`);
    }
  }
}

/** The first comparison usually succeeds, and avoids sorting keys. */
function isSameJson(one: object, other: object): boolean {
  return JSON.stringify(one) === JSON.stringify(other) || toCanonicalJson(one) === toCanonicalJson(other);
}
