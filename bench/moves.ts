import { openCell } from "../src/app/open-cell.js";
import type { Gate } from "../src/bridge/gate.js";
import type { Answer } from "../src/events/refusal.js";
import { identityOf } from "../src/identity/tokens.js";

export const AGENT = identityOf("agent:bench");
export const PERSON = identityOf("person:bench");

export interface RoundTrip {
  /** The arguments that move the first joint out for an even `index`, and back for an odd one. */
  buildArgs(index: number, overrides?: object): object;
}

export function unwrapAnswer<Data>(answer: Answer<Data>): Data {
  if (answer.ok) return answer.data;
  throw new Error(answer.error.message);
}

/** The longest move of a cell's first joint that is allowed and is at rest within about `seconds`. */
export async function findRoundTrip(cell: string, seconds: number): Promise<RoundTrip> {
  const running = await openCell(cell);
  try {
    const source = running.cell.sources[0]?.id;
    const [joint] = unwrapAnswer(await running.gate.observe(AGENT, { source })).entities;

    for (let distance = 1; joint && distance > 0.001; distance *= 0.97) {
      const buildArgs: RoundTrip["buildArgs"] = (index, overrides) => {
        const value = (joint.pos ?? 0) - (index % 2 === 0 ? distance : 0);
        return { source, command: "set_position_target", target: joint.id, value, unit: "rad", ...overrides };
      };
      const answer = await running.gate.propose(AGENT, buildArgs(0, { preview_only: true }));
      if (answer.ok && answer.data.preview.duration_s <= seconds * 1.02) return { buildArgs };
    }
    throw new Error(`${cell} allows no move of ${seconds} s`);
  } finally {
    await running.close();
  }
}

/** Proposes, approves and awaits one move through the library. */
export async function runVerifiedMove(gate: Gate, args: object): Promise<void> {
  const { proposal, digest } = unwrapAnswer(await gate.propose(AGENT, args));
  const proposal_id = proposal?.proposal_id;
  unwrapAnswer(await gate.approve(PERSON, { proposal_id, digest }));

  const { outcome_ok, message } = unwrapAnswer(await gate.apply(PERSON, { proposal_id }));
  if (!outcome_ok) throw new Error(`a move was not verified: ${message}`);
}
