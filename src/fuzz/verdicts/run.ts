import { isDeepStrictEqual } from "node:util";
import { getTargetRange } from "../../envelope/targets.js";
import type { Joint } from "../../events/description.js";
import type { JointLimits } from "../../events/envelope.js";
import { JOINT_UNITS } from "../../events/joints.js";
import type { Refusal } from "../../events/refusal.js";
import { aimMove } from "./aiming.js";
import type { Aim } from "./arbitraries.js";
import { GateSession, type Subject, type Verdict } from "./gate-session.js";
import type { Move } from "./oracle/inputs.js";
import type { Oracle } from "./oracle/oracle.js";
import type { Finding } from "./oracle/outcome.js";
import { addCounts, type VerdictStats } from "./stats.js";

export interface PlayedMove {
  move: Move;
  /** The arguments that propose it. */
  command: object;
  refusal: Refusal | undefined;
  /** In the oracle's order. */
  frames: Float64Array[] | undefined;
  isExecuted: boolean;
}

export interface RunResult {
  finding?: Finding | undefined;
  /** A finding is about the last one. */
  moves: PlayedMove[];
}

/** Aims each move from where the last executed one ended, and stops at the first verdict that the oracle rejects. */
export async function playMoves(
  subject: Subject,
  oracle: Oracle,
  aims: readonly (Aim | undefined)[],
  stats: VerdictStats,
): Promise<RunResult> {
  const { envelope, description } = subject;
  using session = await GateSession.start(subject);
  const convertFrame = createFrameConverter(subject, oracle);
  const servos = oracle.servos.map(({ id }) => description.joints.find((joint) => joint.id === id) as Joint);
  const ranges = servos.map((joint) => insetRange(getTargetRange(envelope.targets[joint.id] as JointLimits, joint)));
  const context = { oracle, ranges, commands: envelope.allowed_commands };
  oracle.setHome(convertFrame(session.getPositions()));

  const moves: PlayedMove[] = [];
  for (const aim of aims.filter((each) => each !== undefined)) {
    const move = aimMove(context, convertFrame(session.getPositions()), aim);
    const command = buildCommand(servos, move);
    const verdict = session.previewMove(command);
    const { refusal, margins } = verdict;
    const judge = (frames: Float64Array[]) =>
      oracle.judge({ move, isAccepted: !refusal, margins, frames, stepS: description.step_s });

    const frames = verdict.frames?.map(convertFrame);
    let { finding, isClear = false } = frames ? judge(frames) : {};
    const isExecuted = !!aim.isExecuted && !refusal && !finding;
    moves.push({ move, command, refusal, frames, isExecuted });
    countVerdict(stats, verdict, isClear);

    if (isExecuted) {
      const real = await session.executeMove(command);
      if (real.outcome !== "verified")
        finding = { kind: "execution", message: `it is accepted, but ends ${real.outcome}` };
      else if (!isDeepStrictEqual(real.frames, verdict.frames)) ({ finding } = judge(real.frames.map(convertFrame)));
      if (!finding) stats.verified++;
    }
    if (finding) return { finding, moves };
  }
  return { moves };
}

export function buildCommand(servos: readonly Joint[], move: Move): object {
  if (!("values" in move)) return { command: "move_to_pose", ...move };
  const targets = servos.map(({ id, kind }, index) => ({
    target: id,
    value: move.values[index],
    unit: JOINT_UNITS[kind].pos,
  }));
  return { command: "set_position_target", targets };
}

/** Reorders the subject's positions into the oracle's, by the names of the bodies that have the joints. */
export function createFrameConverter({ jointAddresses }: Subject, { scene }: Oracle) {
  const sources: number[] = [];
  for (const { name, chain, parent } of scene.tree.bodies) {
    const joints = chain.slice(parent?.chain.length).map(({ joint }) => joint);
    const firstAddress = joints[0]?.address ?? 0;
    const shift = (jointAddresses.get(name) ?? firstAddress) - firstAddress;
    for (const { type, address } of joints) {
      const size = type === "ball" ? 4 : type === "translation" ? 3 : 1;
      for (let index = address; index < address + size; index++) sources[index] = index + shift;
    }
  }

  if (sources.every((source, index) => source === index)) return (frame: Float64Array) => frame;
  return (frame: Float64Array) => frame.map((_, index) => frame[sources[index] as number] as number);
}

/** Leaves room for a servo to overshoot its target. */
function insetRange([lo, hi]: readonly [number, number]): [number, number] {
  const inset = 0.02 * (hi - lo);
  return [lo + inset, hi - inset];
}

function countVerdict(stats: VerdictStats, { refusal }: Verdict, isClear: boolean): void {
  const codes = refusal ? { [refusal.code]: 1 } : {};
  const accepted = refusal ? 0 : 1;
  addCounts(stats, { moves: 1, accepted, refusals: codes });
  if (isClear) addCounts(stats, { clear: 1, clear_accepted: accepted, clear_refusals: codes });
}
