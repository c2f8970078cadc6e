import { getJointLimits } from "../events/target-limits.js";
import type { Identity } from "../events/values.js";
import type { Action, ActionByKind } from "./actions.js";
import type { ProposalRecord } from "./checker/reference-model.js";
import { CANCELLABLE_TRACE } from "./checker/reply-checker.js";
import type { CallContext, GateClient } from "./gate-client.js";
import {
  APPROVERS,
  DISCONNECTING_AGENT,
  IDENTITIES,
  PLANNER,
  REQUESTERS,
  SAFE_TEXTS,
  SLOW_AGENT,
  UNSAFE_TEXTS,
} from "./identities.js";
import { buildMove, type Input, listTargets, type SourceView } from "./moves.js";
import { buildInvalidMove, buildValidMove } from "./proposals.js";
import type { BridgeProcess } from "./simulation/bridge-process.js";
import type { Simulation } from "./simulation/simulation.js";
import type { SourceHarness } from "./simulation/source-harness.js";
import { pickItem } from "./variants.js";

const FLOOD_CALLS = 140;
/** After this many consecutive refusals, `proceed` tries a recovery, then a reset. */
const MAX_REFUSALS = 2;
/** Disturbances whose `lasts` reaches this are followed at once by a stop, which is otherwise rare. */
const STOP_THRESHOLD = 8;
/** Proposals whose `who` reaches this are preceded by other agents' slow requests. */
const CONTENTION_THRESHOLD = 61;
/** A slow request takes this many steps for each second of the same move at full speed. */
const SLOW_STEPS_PER_S = 5000;
const RETRIED_MOVE = { style: "near", target: 0, place: 600 } as const;
const TEXTS = [undefined, ...SAFE_TEXTS, ...UNSAFE_TEXTS];
/** Multiples of a joint's force limit, from negligible to destabilizing. */
const STRENGTHS = [0.01, -0.03, 0.05, -0.1, 0.3, -0.6, 1, -2, 10, 1e9];

export type Request = Extract<Action, { who: number }>;

interface KeyedRequest {
  by: Identity;
  input: Input;
  proposal_id?: string;
}

/** Converts request actions into gate calls that suit the current state of one source. */
export class RequestDriver {
  private readonly keyed: KeyedRequest[] = [];
  private refusalCount = 0;

  constructor(
    private readonly cell: Simulation,
    private readonly harness: SourceHarness,
  ) {}

  dispatchAction(action: Request, process: BridgeProcess): void {
    const { client, context } = this.cell;
    const { harness } = this;
    const { id: source, state } = harness;
    const isProposal = action.kind === "propose" || action.kind === "misbehave" || action.kind === "flood";
    const caller = { process, harness, by: pickItem(isProposal ? REQUESTERS : IDENTITIES, action.who) };
    const view = getView(caller);

    switch (action.kind) {
      case "proceed":
        this.takeNextAction(action, caller);
        break;
      case "propose":
        if (action.who >= CONTENTION_THRESHOLD) this.startSlowRequests(action, caller);
        this.proposeValid(caller, buildValidMove(view, action.aim, action.twist, `key-${context.generateId()}`));
        break;
      case "misbehave": {
        const move = buildInvalidMove(view, action.aim, action.flaw, action.variety);
        const promise = move.reason ? 15 : 4;
        client.propose(caller, move, ({ ok }) => ok && harness.addFinding(promise, "an invalid proposal was accepted"));
        break;
      }
      case "retry":
        this.retryProposal(action, caller);
        break;
      case "approve":
        this.sendApproval(action, caller);
        break;
      case "decline": {
        const note = pickItem(TEXTS, action.text);
        client.call(caller, "decline", { proposal_id: this.getProposalId(action.which), note });
        break;
      }
      case "stop":
        client.stop(caller, { source: action.all ? undefined : source, reason: pickItem(TEXTS, action.text) });
        break;
      case "clear": {
        const stop_id = action.which === 1 ? undefined : [...state.stops.keys()].at(-Math.max(1, action.which));
        client.call(caller, "clear", { source, stop_id });
        break;
      }
      case "reset":
      case "change_tool":
        client.call(caller, action.kind, { source });
        break;
      case "recover": {
        const { targets } = action.chosen ? buildMove(view, { ...action.aim, style: "several" }) : {};
        client.call(caller, "recover", { source, targets });
        break;
      }
      case "disturb":
        client.call(caller, "disturb", { source, ...buildDisturbance(view, action) }, ({ ok }) => {
          if (ok && action.lasts >= STOP_THRESHOLD && caller.process.gate) client.stop(caller, { source });
        });
        break;
      case "look":
        this.sendQuery(action, caller);
        break;
      case "flood": {
        const move = action.valid ? buildMove(view, action.aim) : buildInvalidMove(view, action.aim, "unit", 0);
        context.recordFault("flood of requests", 0, `${FLOOD_CALLS} calls like the next`);
        const lineCount = context.story?.length ?? 0;
        for (let call = 0; call < FLOOD_CALLS; call++) client.propose(caller, move);
        context.story?.splice(lineCount + 1);
      }
    }
  }

  private takeNextAction({ who, aim }: ActionByKind<"proceed">, { process, harness }: CallContext) {
    const { client } = this.cell;
    const { state, id: source } = harness;
    const caller = { process, harness, by: pickItem(APPROVERS, who) };
    const waiting = [...state.live].at(-1);

    if (state.isStopped) client.call(caller, "clear", { source, stop_id: state.activeStops.at(-1) });
    else if (waiting) approveAsNext(client, caller, waiting);
    else if (this.refusalCount < MAX_REFUSALS) {
      client.propose(who % 4 === 3 ? caller : { ...caller, by: PLANNER }, buildMove(getView(caller), aim), (answer) => {
        if (answer.ok) this.refusalCount = 0;
        else if (answer.error.limit !== undefined) this.refusalCount++;
      });
    } else if (this.refusalCount++ === MAX_REFUSALS)
      client.call(caller, state.description.tools ? "observe" : "recover", { source });
    else {
      this.refusalCount = 0;
      client.call(caller, "reset", { source });
    }
  }

  /** One is aborted at a moment that `aim` selects. A person then acts while the other may still be running. */
  private startSlowRequests({ aim }: ActionByKind<"propose">, caller: CallContext) {
    const { client, context } = this.cell;
    const { state, id: source } = this.harness;
    const speed = Math.max(0.01, 1 / (SLOW_STEPS_PER_S * state.description.step_s));
    const move = buildMove(getView(caller), { ...aim, style: "edge" });
    if (move.command !== "set_tool_offset") move.speed = Math.min(1, speed);

    const controller = new AbortController();
    const trace_id = CANCELLABLE_TRACE + context.generateId();
    client.propose({ ...caller, by: DISCONNECTING_AGENT, signal: controller.signal }, { ...move, trace_id });
    client.propose({ ...caller, by: SLOW_AGENT }, { ...move, preview_only: true });

    context.clock.setTimeout((aim.place % 4) * context.conditions.latency_ms, () => {
      context.story?.push(`${DISCONNECTING_AGENT.id} disconnects.`);
      controller.abort();
      if (!caller.process.alive || !caller.process.gate) return;

      const person = { ...caller, by: pickItem(APPROVERS, aim.target) };
      if (aim.target % 2 === 0) client.call(person, "recover", { source });
      else client.call(person, "decline", { proposal_id: this.getProposalId(0) });
    });
  }

  private proposeValid(caller: CallContext, move: Input, keyed?: KeyedRequest) {
    const { addFinding } = this.harness;
    const first = keyed ?? { by: caller.by, input: move };
    if (move.idempotency_key && !keyed) this.keyed.push(first);

    this.cell.client.propose(caller, move, (answer) => {
      const proposal = answer.ok && answer.data.proposal;
      if (!proposal) return;

      if (move.value !== undefined && proposal.params.value !== Number(move.value)) {
        addFinding(4, `${move.value} was asked for, and the answer is a proposal for ${proposal.params.value}`);
      }
      first.proposal_id ??= proposal.proposal_id;
      if (first.proposal_id !== proposal.proposal_id) addFinding(3, `a retry duplicated ${first.proposal_id}`);
    });
  }

  private retryProposal({ which, altered }: ActionByKind<"retry">, caller: CallContext) {
    const keyed = this.keyed.at(-1 - which) ?? this.keyed[0];
    const input = keyed?.input ?? buildValidMove(getView(caller), RETRIED_MOVE, "key", "first");
    const by = keyed?.by ?? caller.by;
    this.proposeValid({ ...caller, by }, keyed && altered ? { ...input, reason: "changed" } : input, keyed);
  }

  private sendApproval({ which, digest, own }: ActionByKind<"approve">, caller: CallContext) {
    const digests = [which, which + 1].map((age) => this.getProposed(age)?.digest);
    const input = { proposal_id: this.getProposalId(which), digest: digests[digest] ?? "0".repeat(64) };

    const requester = own && this.getProposed(which)?.by;
    const by = requester ? { ...requester, id: requester.id.replace(/:.*/, (name) => name.toUpperCase()) } : caller.by;
    this.cell.client.call({ ...caller, by }, "approve", input);
  }

  private sendQuery({ at, which }: ActionByKind<"look">, caller: CallContext) {
    const source = this.harness.id;
    const proposal_id = this.getProposalId(which);
    const queries = [
      ["observe", { source }],
      ["observe", { source }],
      ["observe", { source, proposal_id, wait_s: 0.5 }],
      ["show", { proposal_id }],
      ["apply", { proposal_id }],
      ["pending", {}],
      ["status", {}],
      ["envelope", { source }],
      ["sources", {}],
    ] as const;
    const [kind, input] = pickItem(queries, at);
    this.cell.client.call(caller, kind, input);
  }

  /** `age` 0 is the latest proposal. */
  private getProposed(age: number) {
    return [...this.harness.state.proposals.values()].at(-1 - age)?.proposed;
  }

  private getProposalId(age: number): string {
    return this.getProposed(age)?.proposal_id ?? `prop_${String(this.harness.number).padStart(4, "0")}9999`;
  }
}

export function approveAsNext(client: GateClient, caller: CallContext, { proposed, approvers }: ProposalRecord): void {
  const involved = [proposed.by.id, ...approvers].map((id) => id.toLowerCase());
  const by = [caller.by, ...APPROVERS].find(({ id }) => !involved.includes(id)) ?? caller.by;
  client.call({ ...caller, by }, "approve", { proposal_id: proposed.proposal_id, digest: proposed.digest });
}

export function getView({ process, harness }: CallContext): SourceView {
  return { envelope: (process.setups.get(harness) ?? harness.state.setup).envelope, state: harness.state };
}

function buildDisturbance(view: SourceView, { load, strength, after, lasts }: ActionByKind<"disturb">): Input {
  const { envelope, state } = view;
  const joint = pickItem(listTargets(view), load).target;
  const size = (getJointLimits(envelope, joint)?.force_max ?? 1) * pickItem(STRENGTHS, strength);
  const timing = { after_s: after / 10, duration_s: pickItem([0.2, 0.01, 0.09, 1, 8], lasts) };

  const disturbances: Input[] = [
    { joint, torque: size, ...timing },
    { force: [size, 0, size], ...timing },
    { link: pickItem(state.description.links, strength), force: [0, size, -size], ...timing },
    { payload_kg: Math.min(1e6, Math.abs(size) / 9.81) },
    { joint: "nothing", torque: size },
  ];
  return pickItem(disturbances, load);
}
