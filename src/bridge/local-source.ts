import { LRUCache } from "lru-cache";
import { authorizeStop, requireCapability } from "../decisions/authorization.js";
import { requireNoStop, requireOnline } from "../decisions/availability.js";
import { isAgent } from "../events/actors.js";
import type { SeenObservation } from "../events/events.js";
import { type Answer, type Refused, refuse, succeed } from "../events/refusal.js";
import type { Request } from "../events/requests.js";
import type { Setup } from "../events/setup.js";
import type { Identity } from "../events/values.js";
import { readEvent } from "../log/chain.js";
import type { LogReader } from "../log/log.js";
import { hasEnded } from "../projections/live-proposal.js";
import { buildObservation } from "../projections/observation.js";
import type { ProposalEntry } from "../projections/proposal-index.js";
import type { SourceState } from "../projections/source-state.js";
import { buildInbox, buildProposalView, buildSourceStatus } from "../projections/views.js";
import type { Observation } from "../protocol/observation.js";
import type { ProposalStatus, ProposalView, Reply, StopReceipt } from "../protocol/replies.js";
import type { Arguments } from "../protocol/requests.js";
import type { Clock } from "../runner/clock.js";
import { CallLimiter } from "./call-limiter.js";
import {
  buildMutationReply,
  buildPreviewReply,
  buildRepeatedReply,
  buildResultReply,
  type FoundProposal,
} from "./replies.js";
import { ReplyCache } from "./reply-cache.js";
import type { SourceBridge } from "./source-bridge.js";
import { CANCELLED, createOperatorStop, type MutationKind, type SourceService } from "./source-service.js";
import { buildTerminationRefusal, isFatalTermination } from "./termination.js";

const MAX_RECENT_PROPOSALS = 10;
const MAX_REQUESTERS = 4096;
/** Less than the 300 s timeout of Node's `fetch`. */
const RESULT_TIMEOUT_MS = 240_000;

/** The port through which a source looks up what its state no longer holds. src/queries implements it. */
export interface LogSearch {
  findProposal(log: LogReader, state: SourceState, id: string): Promise<FoundProposal | undefined>;
  rebuildSeenObservation(log: LogReader, state: SourceState, seen: SeenObservation): Promise<Observation>;
}

/** A source whose bridge runs in this process. Queries read its state; mutations go to its queue. */
export class LocalSource implements SourceService {
  readonly id: string;
  readonly setup: Setup;
  /** Bounded by `maxSize`, because `max` preallocates 92 kB for each source. */
  private readonly lastSeen = new LRUCache<string, SeenObservation>({ maxSize: MAX_REQUESTERS });
  private readonly observations = new ReplyCache<Reply<"observe">>();
  private readonly limiter: CallLimiter;

  constructor(
    private readonly bridge: SourceBridge,
    private readonly options: { log: LogReader; search: LogSearch; clock: Clock; generateId(): string },
  ) {
    this.id = bridge.state.data.source;
    this.setup = bridge.state.setup;
    this.limiter = new CallLimiter(options.clock);
  }

  async getStatus() {
    const status = buildSourceStatus(this.bridge.state, this.bridge.errorMessage);
    return this.bridge.isAvailable ? status : { ...status, state: "offline" as const, at_rest: false, moving: null };
  }

  async observe(by: Identity, args: Arguments<"observe">, signal?: AbortSignal): Promise<Answer<Reply<"observe">>> {
    const { proposal_id, wait_s = 0, window_s } = args;
    const { state, recentReadings } = this.bridge;
    if (!state.data.machine) return requireOnline(state) as Refused;

    const forbidden = window_s === undefined ? undefined : requireCapability(this.setup.policy, "analyse");
    if (forbidden) return forbidden;

    const status = proposal_id === undefined ? undefined : await this.awaitStatus(by, proposal_id, wait_s, signal);
    if (status?.ok === false) return status;

    if (state.machine.description.free_running) await this.bridge.catchUpWithClock();
    if (!window_s) return succeed(this.serveObservation(by, status?.data));

    return this.limiter.runInTurn(by, signal, async () => {
      const reply = this.serveObservation(by, status?.data);
      const work = recentReadings.summarizeWindow(state.machine.description, window_s, this.getAgeS());
      for (let next = work.next(); ; next = work.next()) {
        if (next.done) return succeed({ ...reply, window: next.value });
        await this.limiter.awaitTurn();
      }
    });
  }

  private serveObservation(by: Identity, status: ProposalStatus | undefined): Reply<"observe"> {
    const { state, isAvailable } = this.bridge;
    const { seq, description_seq } = state.machine.observed;
    this.lastSeen.set(by.id, { at: this.options.clock.getTimeMs(), seq, description_seq }, { size: 1 });

    const computeReply = () => this.buildObserveReply(by, status);
    const isCacheable = !state.machine.description.free_running && !status && isAvailable;
    return isCacheable ? this.observations.getOrBuild(state.data.seq, by.id, computeReply) : computeReply();
  }

  /** The time since the latest readings of a free-running source. */
  private getAgeS(): number {
    const { machine, data } = this.bridge.state;
    return machine.description.free_running ? Math.max(0, this.options.clock.getTimeMs() - data.observed_at) / 1000 : 0;
  }

  private buildObserveReply(by: Identity, status: ProposalStatus | undefined): Reply<"observe"> {
    const { state, isAvailable } = this.bridge;
    const { description, observed } = state.machine;
    const recent = state.proposals.listByRequester(by.id).slice(0, MAX_RECENT_PROPOSALS);

    return Object.assign(buildObservation(state, description, observed, this.getAgeS()), {
      state: isAvailable ? state.name : "offline",
      stopped: state.stop !== undefined,
      hold_violations: state.data.stops[0]?.hold_violations,
      unattended: this.setup.policy.unattended,
      proposals: recent.map(({ status: { proposal_id, state, code } }) => ({ proposal_id, state, code })),
      proposal: status && { ...status },
    });
  }

  async listPending(): Promise<Answer<ProposalView[]>> {
    return succeed(buildInbox(this.bridge.state));
  }

  async getProposal(proposal_id: string): Promise<Answer<ProposalView>> {
    const { log, search } = this.options;
    const found = await this.findProposal(proposal_id);
    if (!found) return refuse("not_found", `There is no proposal ${proposal_id}.`);

    const { seen } = found.proposedEvent;
    const observation = seen && (await search.rebuildSeenObservation(log, this.bridge.state, seen));
    const view = buildProposalView(found.proposedEvent, found.status);
    return succeed({ ...view, seen: seen && observation && { served_at: seen.at, observation } });
  }

  async awaitResult(by: Identity, proposal_id: string, signal?: AbortSignal): Promise<Answer<Reply<"apply">>> {
    const found = await this.findProposal(proposal_id);
    if (!found) return refuse("not_found", `There is no proposal ${proposal_id}.`);
    if (found.status.state === "proposed") {
      return requireNoStop(this.bridge.state) ?? refuse("approval", `${proposal_id} has not been approved.`);
    }

    const waited = await this.waitUntilEnded(by, found.status, RESULT_TIMEOUT_MS, signal);
    if (hasEnded(found.status)) return buildResultReply(found);
    return waited.ok ? refuse("timeout", `${proposal_id} has not ended yet. Ask again.`) : waited;
  }

  async submit(by: Identity, request: Request, signal?: AbortSignal): Promise<Answer<Reply<MutationKind>>> {
    const { state } = this.bridge;
    if (request.kind === "clear" && request.arguments.stop_id === undefined) {
      // Binds the request to the current stop, so that it cannot clear a later one.
      request = { kind: "clear", arguments: { ...request.arguments, stop_id: state.stop?.stop_id } };
    }
    const seen = request.kind === "propose" ? this.lastSeen.peek(by.id) : undefined;

    const answer = await this.bridge.submit({ by, request, seen }, signal);
    if (!answer.ok) return answer;

    const outcome = answer.data;
    if (outcome.kind === "previewed") return succeed(buildPreviewReply(state, outcome.preview));
    if (outcome.kind === "recorded") return buildMutationReply(state, outcome.events[0]);

    return this.limiter.runInTurn(by, signal, async () => {
      const event = await readEvent(this.options.log, this.id, outcome.seq);
      const found = event.type === "proposed" ? await this.findStatus(event.proposal_id) : undefined;
      return buildRepeatedReply(state, event, found?.status);
    });
  }

  async stop(by: Identity, reason: string | undefined): Promise<Answer<StopReceipt>> {
    const forbidden = authorizeStop(by, this.setup.policy);
    if (!forbidden) return succeed(await this.bridge.stop(createOperatorStop(by, reason, this.options.generateId())));

    const answer = await this.bridge.submit({ by, request: { kind: "stop", arguments: { reason } } });
    return answer.ok ? forbidden : answer;
  }

  private findProposal(id: string) {
    return this.options.search.findProposal(this.options.log, this.bridge.state, id);
  }

  /** Reads the log only for a proposal that the state has evicted. */
  private async findStatus(id: string): Promise<Pick<ProposalEntry, "requested_by" | "status"> | undefined> {
    const entry = this.bridge.state.proposals.findEntry(id);
    if (entry) return entry;

    const found = await this.findProposal(id);
    return found && { requested_by: found.proposedEvent.by.id, status: found.status };
  }

  private async awaitStatus(by: Identity, id: string, waitS: number, signal?: AbortSignal) {
    const entry = this.bridge.state.proposals.findEntry(id);
    const found = entry
      ? succeed(entry)
      : await this.limiter.runInTurn(by, signal, async () => succeed(await this.findStatus(id)));
    if (!found.ok) return found;

    if (!found.data || (isAgent(by) && found.data.requested_by !== by.id)) {
      return refuse("not_found", `You have no proposal ${id}.`);
    }
    return this.waitUntilEnded(by, found.data.status, waitS * 1000, signal);
  }

  /** Also succeeds after `timeoutMs`. */
  private async waitUntilEnded(by: Identity, status: ProposalStatus, timeoutMs: number, signal?: AbortSignal) {
    if (timeoutMs === 0 || hasEnded(status)) return succeed(status);

    return this.limiter.admitCall(by, async () => {
      await this.bridge.waitUntil(() => hasEnded(status), timeoutMs, signal);
      if (signal?.aborted) return CANCELLED;

      const { termination } = this.bridge;
      const hasFailed = termination && isFatalTermination(termination) && !hasEnded(status);
      return hasFailed ? buildTerminationRefusal(termination) : succeed(status);
    });
  }
}
