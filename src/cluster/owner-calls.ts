import { z } from "zod";
import type { SourceService } from "../bridge/source-service.js";
import { Stop } from "../events/motion.js";
import { Refusal, refuse } from "../events/refusal.js";
import { Identifier } from "../events/values.js";
import { convertLogErrorToRefusal, isLogError } from "../log/log.js";
import type { SourceAssignment } from "./source-assignment.js";

export const CALLS_VERSION = 1;

/** The wire names of the forwarded `SourceService` methods. */
const SERVICE_METHODS = {
  status: "getStatus",
  observe: "observe",
  pending: "listPending",
  show: "getProposal",
  result: "awaitResult",
  submit: "submit",
} as const satisfies Record<string, keyof SourceService>;
export type Method = keyof typeof SERVICE_METHODS;

const header = { v: z.literal(CALLS_VERSION), source: Identifier };

/** The owner trusts the identities in a call, so only nodes may be able to send one. */
export const OwnerCall = z.union([
  z.strictObject({ ...header, method: z.enum(Object.keys(SERVICE_METHODS) as Method[]), given: z.array(z.unknown()) }),
  /** A stop to record. The caller has already sent it to the runner. */
  z.strictObject({ ...header, stop: Stop }),
]);
export type OwnerCall = z.infer<typeof OwnerCall>;

export const OwnerCallResult = z.discriminatedUnion("kind", [
  z.strictObject({ kind: z.literal("answered"), value: z.unknown() }),
  z.strictObject({ kind: z.literal("failed"), error: Refusal }),
  /** Safe to retry. */
  z.strictObject({ kind: z.literal("undelivered"), trouble: z.string().optional() }),
  /** The call may or may not have executed. */
  z.strictObject({ kind: z.literal("unanswered") }),
]);
export type OwnerCallResult = z.infer<typeof OwnerCallResult>;

export const MALFORMED_CALL_RESULT: OwnerCallResult = {
  kind: "failed",
  error: refuse("internal", "The source's owner cannot read this node's request. Run one version on every node.").error,
};

/** Executes a local or remote `call`. Never rejects. */
export async function handleOwnerCall(
  assignments: ReadonlyMap<string, SourceAssignment>,
  call: OwnerCall,
  onError: (error: unknown) => void,
  signal?: AbortSignal,
): Promise<OwnerCallResult> {
  const assignment = assignments.get(call.source);
  const owned = assignment?.ownedSource;
  if (!owned || owned.getTermination()?.cause === "ownership_lost")
    return { kind: "undelivered", trouble: assignment?.errorMessage };

  assignment.callsInFlight++;
  try {
    const { service } = owned;
    const value = await ("stop" in call
      ? owned.stop(call.stop)
      : Reflect.apply(service[SERVICE_METHODS[call.method]], service, [...call.given, signal]));
    return { kind: "answered", value };
  } catch (error) {
    if (isLogError(error)) return { kind: "failed", error: convertLogErrorToRefusal(error).error };

    onError(error);
    return { kind: "failed", error: refuse("internal", "The source's owner failed. Its process log says why.").error };
  } finally {
    assignment.callsInFlight--;
  }
}
