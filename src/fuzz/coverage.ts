import type { Event, EventByType } from "../events/events.js";
import { listTransitions } from "../machines/lifecycle.js";
import { proposalMachine } from "../machines/proposal-machine.js";
import { sourceMachine } from "../machines/source-machine.js";
import { FAULTS } from "./faults.js";

const GROUPS = ["states", "transitions", "requests", "moves", "refusals", "faults"] as const;

/** Hit counts. Unreached states, transitions and faults are present, with 0. */
export type Coverage = Record<(typeof GROUPS)[number], Record<string, number>>;

const EDGES = [sourceMachine, proposalMachine].flatMap((machine) =>
  listTransitions(machine).map(({ from, event, to }) => ({
    from: `${machine.id} ${from}`,
    event,
    to: `${machine.id} ${to}`,
    label: `${machine.id} ${from} -${event}-> ${to}`,
  })),
);
const EDGES_BY_STATE = Map.groupBy(EDGES, ({ from }) => from);

export function createCoverage(): Coverage {
  const createCounts = (names: readonly string[]) => Object.fromEntries(names.map((name) => [name, 0]));

  return {
    states: createCounts([...EDGES_BY_STATE.keys(), ...EDGES.map(({ to }) => to)]),
    transitions: createCounts(EDGES.map(({ label }) => label)),
    requests: {},
    moves: {},
    refusals: {},
    faults: createCounts(FAULTS),
  };
}

export function addCount(counts: Record<string, number>, name: string, amount = 1): void {
  counts[name] = (counts[name] ?? 0) + amount;
}

export function addCoverage(total: Coverage, part: Coverage): void {
  for (const group of GROUPS)
    for (const [name, amount] of Object.entries(part[group])) addCount(total[group], name, amount);
}

export function getUnreached(counts: Record<string, number>): string[] {
  return Object.keys(counts).filter((name) => counts[name] === 0);
}

export class CoverageTracker {
  private source = "source offline.clear";
  private readonly proposals = new Map<string, string>();
  private readonly kinds = new Map<string, Set<string>>();

  constructor(private readonly coverage: Coverage) {}

  countEvent(event: Event): void {
    this.source = this.countTransition(this.source, event);
    if (event.type === "refused" || event.type === "failed") addCount(this.coverage.refusals, event.refusal.code);
    if (event.type === "hold_began" && event.code !== "stopped") addCount(this.coverage.refusals, event.code);
    if (!("proposal_id" in event)) return;

    if (event.type === "proposed") {
      addCount(this.coverage.states, "proposal proposed");
      this.kinds.set(event.proposal_id, getMoveKinds(event));
    }
    if (event.type === "verified") {
      for (const kind of this.kinds.get(event.proposal_id) ?? []) addCount(this.coverage.moves, kind);
    }

    const state = this.proposals.get(event.proposal_id) ?? "proposal proposed";
    this.proposals.set(event.proposal_id, this.countTransition(state, event));
  }

  private countTransition(from: string, { type }: Event): string {
    const edge = EDGES_BY_STATE.get(from)?.findLast(({ event }) => event === type);
    if (!edge) return from;

    addCount(this.coverage.transitions, edge.label);
    if (edge.to !== from) addCount(this.coverage.states, edge.to);
    return edge.to;
  }
}

/** The commands and options of a move, which are counted once it is verified. */
function getMoveKinds({ proposal, arguments: args }: EventByType<"proposed">): Set<string> {
  const kinds = new Set<string>([proposal, ...(proposal.steps ?? [])].map(({ command }) => command));

  for (const step of [args, ...(args.steps ?? [])]) {
    if (step.path === "line") kinds.add("along a line");
    if (step.speed !== undefined) kinds.add("at a lower speed");
    if (step.expected_object) kinds.add("with an object");
  }
  return kinds;
}
