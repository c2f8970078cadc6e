import { CANCELLED, createOperatorStop, type SourceService } from "../bridge/source-service.js";
import { authorizeStop } from "../decisions/authorization.js";
import { isAgent } from "../events/actors.js";
import type { Stop } from "../events/motion.js";
import { type Answer, type Refused, refuse, succeed } from "../events/refusal.js";
import type { Request } from "../events/requests.js";
import type { Setup } from "../events/setup.js";
import { type Identity, sanitizeText } from "../events/values.js";
import { SourceState } from "../projections/source-state.js";
import { buildSourceStatus } from "../projections/views.js";
import type { SourceStatus, StopReceipt } from "../protocol/replies.js";
import type { Clock } from "../runner/clock.js";
import { CALLS_VERSION, type Method, type OwnerCall, type OwnerCallResult } from "./owner-calls.js";
import type { SourceAssignment } from "./source-assignment.js";
import { type RunnerChannel, StopRelay } from "./stop-relay.js";

/** Longer than a failover. */
const OWNER_TIMEOUT_MS = 3000;
const RETRY_DELAY_MS = 50;

export interface ForwardedSourceOptions {
  assignment: Pick<SourceAssignment, "source" | "setup" | "claim" | "errorMessage">;
  channel: RunnerChannel;
  clock: Clock;
  /** Calls the current owner, which may be this node. Never rejects. */
  callOwner(call: OwnerCall, signal?: AbortSignal): Promise<OwnerCallResult>;
  /** Why this node serves only stops and the status: it may have missed a revocation, or the log is not durable. */
  getBrokerError(): string | undefined;
  generateId(): string;
}

interface CallOptions {
  /** An agent is not told the cause of an outage, which can name paths and servers. */
  by?: Identity;
  signal?: AbortSignal;
  /** How long to wait for the source to have an owner. */
  timeoutMs?: number;
}

/** Sends stops directly to the runner, and all other calls to the source's owner. */
export class ForwardedSource implements SourceService {
  readonly id: string;
  private readonly relay: StopRelay;

  constructor(private readonly options: ForwardedSourceOptions) {
    const source = options.assignment.source;
    this.id = source;
    const sendToOwner = async (stop: Stop) => {
      const result = await options.callOwner({ v: CALLS_VERSION, source, stop });
      return result.kind === "answered" ? (result.value as StopReceipt) : undefined;
    };
    this.relay = new StopRelay(source, options.channel, sendToOwner, options.clock);
  }

  /** The owner's setup takes precedence. */
  get setup(): Setup {
    const { claim, setup } = this.options.assignment;
    return claim?.setup ?? setup;
  }

  async getStatus(): Promise<SourceStatus> {
    const result = await this.callMethod("status", []);
    if (result.kind === "answered") return result.value as SourceStatus;

    const emptyState = SourceState.createEmpty(this.id);
    emptyState.data.setup = this.setup;
    return buildSourceStatus(emptyState, this.buildRefusal(result).error.message);
  }

  observe: SourceService["observe"] = (by, args, signal) => this.forwardCall("observe", [by, args], { by, signal });
  getProposal: SourceService["getProposal"] = (id) => this.forwardCall("show", [id]);
  awaitResult: SourceService["awaitResult"] = (by, id, signal) => this.forwardCall("result", [by, id], { by, signal });
  /** Called on all sources together, so it does not wait for an owner. */
  listPending: SourceService["listPending"] = () => this.forwardCall("pending", [], { timeoutMs: 0 });

  /** Binds a clear without `stop_id` to the current stop, so that it cannot clear a later one. */
  async submit(by: Identity, request: Request, signal?: AbortSignal): ReturnType<SourceService["submit"]> {
    if (request.kind !== "clear" || request.arguments.stop_id !== undefined)
      return this.forwardCall("submit", [by, request], { by, signal });

    const status = await this.callMethod("status", []);
    if (status.kind !== "answered") return this.buildRefusal(status, by);

    const stop_id = (status.value as SourceStatus).stop_id ?? "none";
    return this.forwardCall("submit", [by, { kind: "clear", arguments: { ...request.arguments, stop_id } }], { by });
  }

  async stop(by: Identity, reason: string | undefined): Promise<Answer<StopReceipt>> {
    const forbidden = authorizeStop(by, this.setup.policy);
    if (!forbidden) return succeed(await this.relay.stop(createOperatorStop(by, reason, this.options.generateId())));

    await this.forwardCall("submit", [by, { kind: "stop", arguments: { reason } }], { timeoutMs: 0 });
    return forbidden;
  }

  close(): void {
    this.relay.close();
  }

  /** Retries only undelivered calls, so each executes at most once. */
  private async forwardCall<Data>(method: Method, args: unknown[], options: CallOptions = {}) {
    const { by, signal, timeoutMs = OWNER_TIMEOUT_MS } = options;
    const { clock, getBrokerError } = this.options;
    const deadlineMs = clock.getMonotonicMs() + timeoutMs;

    while (!signal?.aborted) {
      const brokerError = getBrokerError();
      if (brokerError) {
        const message = "The log cannot be used, so nothing moves. A stop still works.";
        return refuse("log_unavailable", appendReason(message, brokerError, by));
      }

      const result = await this.callMethod(method, args, signal);
      if (result.kind === "answered") return result.value as Answer<Data>;
      if (result.kind !== "undelivered" || clock.getMonotonicMs() >= deadlineMs) return this.buildRefusal(result, by);

      await new Promise<void>((resolve) => clock.setTimeout(RETRY_DELAY_MS, resolve));
    }
    return CANCELLED;
  }

  private callMethod(method: Method, args: unknown[], signal?: AbortSignal): Promise<OwnerCallResult> {
    return this.options.callOwner({ v: CALLS_VERSION, source: this.id, method, given: args }, signal);
  }

  private buildRefusal(result: Exclude<OwnerCallResult, { kind: "answered" }>, by?: Identity): Refused {
    if (result.kind === "failed") return { ok: false, error: result.error };
    if (result.kind === "unanswered") {
      const advice = "A request that changes something may or may not have been recorded: look before you repeat it.";
      return refuse("timeout", `The node that owns ${this.id} did not answer. ${advice}`);
    }

    const reason = result.trouble ?? this.options.assignment.errorMessage;
    return refuse("offline", appendReason(`No node is serving ${this.id}.`, reason, by));
  }
}

function appendReason(message: string, reason: string | undefined, by: Identity | undefined): string {
  const isVisible = reason !== undefined && !(by && isAgent(by));
  return sanitizeText(`${message} ${isVisible ? reason : "Try again shortly."}`, 500);
}
