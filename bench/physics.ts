/** The baseline: bare `mj_step` with a move's exact controls, from the same state. */
import { compileModel } from "../adapters/mujoco/engine.js";
import type { MujocoSimulator } from "../adapters/mujoco/simulator.js";
import { openSourceInThread } from "../src/app/source-models.js";
import { type CellSource, readCell } from "../src/cell/cell.js";
import { draftProposal } from "../src/decisions/draft.js";
import type { Snapshot } from "../src/events/description.js";
import type { MotionPlan } from "../src/events/motion.js";
import type { SourceState } from "../src/projections/source-state.js";
import type { Arguments } from "../src/protocol/requests.js";
import { predictMotion } from "../src/runner/dry-run.js";
import { MotionLoop } from "../src/runner/motion-loop.js";
import { restoreSnapshot, takeSnapshot } from "../src/runner/snapshots.js";
import { computeMedian, formatNumber, measureMs, reportMetric } from "./measure.js";

const ROUNDS = 120;

export interface TimedMove {
  steps: number;
  end: Snapshot;
  // Each makes the move once, and resolves to its wall-clock milliseconds.
  /** On the model as its files have it. */
  measureBareMs(): Promise<number>;
  /** On the model as Holdpoint steps it, without the geoms that are only drawn. */
  measureStrippedMs(): Promise<number>;
  measureCheckedMs(): Promise<number>;
}

/** Opens a cell's first source, a MuJoCo one. The function that it resolves to prepares a move for timing. */
export async function openMoveTimer(cell: string): Promise<(args: object, start?: Snapshot) => TimedMove> {
  const source = readCell(cell).sources[0] as CellSource;
  const { device, description, hashed, home } = await openSourceInThread(source);
  const twin = device.createSimulator() as MujocoSimulator;
  const loadEngine = async (visuals: boolean) => {
    const { mujoco, model } = await compileModel(hashed.model, { visuals });
    return { mujoco, model, data: new mujoco.MjData(model) };
  };
  const [complete, stripped] = [await loadEngine(true), await loadEngine(false)];

  return (args, start = home) => {
    const state = {
      setup: source,
      machine: { description, snapshot: start },
      limitBounds: [],
    } as unknown as SourceState;
    const draft = draftProposal(state, args as Arguments<"propose">);
    if (!draft.ok) throw new Error(draft.error.message);
    const context = { description, envelope: source.envelope, plan: draft.data.plan as MotionPlan };

    restoreSnapshot(twin, start);
    const motion = new MotionLoop(twin, context);
    const controls: Float64Array[] = [];
    while (!motion.ended) {
      motion.advance(motion.step + 1);
      controls.push(twin.data.ctrl.slice());
    }
    if (motion.violation) throw new Error(motion.violation.message);

    const stepBare = ({ mujoco, model, data }: typeof complete) => {
      restoreSnapshot(twin, start);
      for (const name of ["qpos", "qvel", "qacc_warmstart"] as const) data[name].set(twin.data[name]);

      const { ctrl } = data;
      return measureMs(() => {
        for (const control of controls) {
          ctrl.set(control);
          mujoco.mj_step(model, data);
        }
      });
    };
    return {
      steps: controls.length,
      end: takeSnapshot(twin, motion.step),
      measureBareMs: () => stepBare(complete),
      measureStrippedMs: () => stepBare(stripped),
      measureCheckedMs: () => measureMs(() => predictMotion(twin, start, context)),
    };
  };
}

/** The rate of a dry run with every check, over the bare rate of the same model. They alternate, and the first half warms up. */
export async function measureStepping(name: string, move: TimedMove, atLeast: number): Promise<void> {
  const rounds: Record<"bare" | "stripped" | "checked", number>[] = [];
  while (rounds.length < ROUNDS) {
    rounds.push({
      bare: await move.measureBareMs(),
      stripped: await move.measureStrippedMs(),
      checked: await move.measureCheckedMs(),
    });
  }

  const warm = rounds.slice(ROUNDS / 2);
  const computeRatio = (baseline: "bare" | "stripped") =>
    computeMedian(warm.map((round) => round[baseline] / round.checked));
  const stepUs = (1000 * computeMedian(warm.map(({ stripped }) => stripped))) / move.steps;
  const detail = `a bare step takes ${formatNumber(stepUs)} µs; ${formatNumber(computeRatio("bare"))}× against the model with its visual geoms`;
  reportMetric(`${name}, against bare mj_step`, computeRatio("stripped"), { unit: "×", atLeast, detail });
}
