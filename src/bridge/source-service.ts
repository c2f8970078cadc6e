import type { Stop } from "../events/motion.js";
import { type Answer, refuse } from "../events/refusal.js";
import type { Request } from "../events/requests.js";
import type { Setup } from "../events/setup.js";
import type { Identity } from "../events/values.js";
import type { ProposalView, Reply, SourceStatus, StopReceipt } from "../protocol/replies.js";
import type { Arguments } from "../protocol/requests.js";

export type MutationKind = Exclude<Request["kind"], "stop" | "malformed">;

/** The answer to a call whose `signal` was aborted. It is not logged. */
export const CANCELLED = refuse("cancelled", "The caller disconnected, so this call was dropped.");

/** A local or forwarded source. Arguments and results are plain JSON, except for `signal`. */
export interface SourceService {
  readonly id: string;
  readonly setup: Setup;

  getStatus(): Promise<SourceStatus>;
  observe(by: Identity, args: Arguments<"observe">, signal?: AbortSignal): Promise<Answer<Reply<"observe">>>;
  listPending(): Promise<Answer<ProposalView[]>>;
  getProposal(proposal_id: string): Promise<Answer<ProposalView>>;
  /** Waits for an approved proposal to end. */
  awaitResult(by: Identity, proposal_id: string, signal?: AbortSignal): Promise<Answer<Reply<"apply">>>;
  /** Decides and records `request`. The reply's type depends on `request.kind`. */
  submit(by: Identity, request: Request, signal?: AbortSignal): Promise<Answer<Reply<MutationKind>>>;
  stop(by: Identity, reason: string | undefined): Promise<Answer<StopReceipt>>;
}

/** Creates the stop that `SourceService.stop` sends. `uniqueId` must be globally unique. */
export function createOperatorStop({ id }: Identity, reason: string | undefined, uniqueId: string): Stop {
  return { stop_id: `stop_${uniqueId}`, by: id, code: "stopped", message: reason || `${id} stopped it.` };
}
