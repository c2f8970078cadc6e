import type { Joint } from "../../events/description.js";
import type { Refusal } from "../../events/refusal.js";
import type { Change } from "./arbitraries.js";
import { GateSession, type Subject } from "./gate-session.js";
import type { Oracle } from "./oracle/oracle.js";
import { buildCommand, type PlayedMove, type RunResult } from "./run.js";
import type { VerdictStats } from "./stats.js";

const MAX_COMPARED_MOVES = 8;
const CHANGE_TEXTS = {
  names: "its parts renamed",
  parents: "its fixed bodies under other parents",
  filters: "other contact filters",
};

export interface ChangedMachine {
  subject: Subject;
  kind: Change["kind"];
  servoIds: string[];
  /** That of the original machine, whose joints are in the same order. */
  convertFrame(frame: Float64Array): Float64Array;
}

/** Repeats `moves` on a machine with the same geometry, and returns the first that only one of the two accepts. */
export async function compareVerdicts(
  { subject, kind, servoIds, convertFrame }: ChangedMachine,
  oracle: Oracle,
  moves: PlayedMove[],
  stats: VerdictStats,
): Promise<RunResult | undefined> {
  using session = await GateSession.start(subject);
  const servos = servoIds.map((id) => subject.description.joints.find((joint) => joint.id === id) as Joint);

  for (const [index, { move, refusal, frames, isExecuted }] of moves.slice(0, MAX_COMPARED_MOVES).entries()) {
    const command = buildCommand(servos, move);
    const changed = session.previewMove(command);
    // A contact that is allowed has forces, and those may depend on the filters and on the order of the bodies.
    const isComparable =
      ![frames, changed.frames?.map(convertFrame)].some((each) => each && oracle.hasAllowedContact(each)) &&
      !(kind === "filters" && isEngineContact(oracle, refusal ?? changed.refusal, frames));
    if (isComparable) stats.comparisons++;

    if (isComparable && !refusal !== !changed.refusal) {
      const describe = (each?: Refusal) => (each ? `refused (${each.message})` : "accepted");
      const message = `it is ${describe(refusal)}, but with ${CHANGE_TEXTS[kind]} it is ${describe(changed.refusal)}`;
      return { finding: { kind: "metamorphic", message }, moves: moves.slice(0, index + 1) };
    }
    if (isExecuted && (!isComparable || (await session.executeMove(command)).outcome !== "verified")) break;
  }
  return undefined;
}

/** The gate also refuses each contact that the engine reports, even of an exempt pair or across a geom's `margin`. */
function isEngineContact(oracle: Oracle, refusal: Refusal | undefined, frames: Float64Array[] | undefined): boolean {
  if (refusal?.code !== "contact") return false;
  return !!frames && oracle.mayEngineReportContact(frames, refusal.bodies ?? []);
}
