import type { Simulator } from "../device/device.js";
import type { Plan } from "../events/motion.js";
import type { Prediction } from "../protocol/motion-reports.js";
import type { MotionContext } from "./motion-loop.js";
import { OffsetRecorder, predictOffsets } from "./offset-recorder.js";
import { predictTrajectory } from "./trajectory-prediction.js";
import { type OrderContext, TrajectoryRecorder } from "./trajectory-recorder.js";

export type MotionRecorder = TrajectoryRecorder | OffsetRecorder;

interface PlanExecutor<Executed extends Plan> {
  /** Whether the plan takes simulated time, to which an order's `pace` applies. */
  isPaced: boolean;
  predict(twin: Simulator, context: MotionContext<Executed>, startStep: number): Generator<void, Prediction>;
  Recorder: new (simulator: Simulator, order: OrderContext<Executed>) => MotionRecorder;
}

const EXECUTORS: { [Kind in Plan["kind"]]: PlanExecutor<Extract<Plan, { kind: Kind }>> } = {
  motion: { isPaced: true, predict: predictTrajectory, Recorder: TrajectoryRecorder },
  offsets: { isPaced: false, predict: predictOffsets, Recorder: OffsetRecorder },
};

export function getExecutor(plan: Plan): PlanExecutor<Plan> {
  return EXECUTORS[plan.kind] as PlanExecutor<Plan>;
}

/** `simulator` must be in the plan's start state. */
export function createRecorder(simulator: Simulator, order: OrderContext): MotionRecorder {
  return new (getExecutor(order.plan).Recorder)(simulator, order);
}
