import { describe, expect, it } from "vitest";
import { handleOwnerCall, OwnerCall } from "../../../src/cluster/owner-calls.js";
import { CorruptLogError, LogUnavailableError } from "../../../src/log/log.js";
import { FakeOwnedSource } from "../../support/cluster-fakes.js";

const buildCall = (method: string, given = []): OwnerCall => ({ v: 1, source: "arm", method, given });

describe("handleOwnerCall", () => {
  function createOwner(service: object) {
    const assignment = {
      ownedSource: new FakeOwnedSource(service),
      callsInFlight: 0,
      errorMessage: "Its log is broken.",
    };
    const errors: string[] = [];
    const handleCall = (call: OwnerCall) =>
      handleOwnerCall(new Map([["arm", assignment]]), call, (error) => errors.push(error.message));
    return { assignment, errors, handleCall };
  }

  it("returns undelivered unless the node owns the source, even with a corrupt log", async () => {
    const { assignment, handleCall } = createOwner({ getStatus: async () => "offline" });
    expect(await handleCall({ ...buildCall("status"), source: "mill" })).toEqual({ kind: "undelivered" });

    assignment.ownedSource.termination = { cause: "corrupt_log", message: "" };
    expect(await handleCall(buildCall("status"))).toEqual({ kind: "answered", value: "offline" });

    assignment.ownedSource.termination = { cause: "ownership_lost", message: "" };
    expect(await handleCall(buildCall("status"))).toMatchObject({ kind: "undelivered" });
    assignment.ownedSource = undefined;
    expect(await handleCall(buildCall("status"))).toEqual({ kind: "undelivered", trouble: "Its log is broken." });
  });

  it("counts the call in callsInFlight until it returns", async () => {
    const result = Promise.withResolvers<void>();
    const { assignment, handleCall } = createOwner({ awaitResult: () => result.promise });

    const pendingCall = handleCall(buildCall("result"));
    expect(assignment.callsInFlight).toBe(1);
    result.resolve();
    await pendingCall;
    expect(assignment.callsInFlight).toBe(0);
  });

  it.each([new LogUnavailableError("It is unreachable."), new CorruptLogError("arm", 2, "it is missing")])(
    "returns a log error as a refusal: %s",
    async (error) => {
      const { errors, handleCall } = createOwner({ getProposal: () => Promise.reject(error) });

      expect(await handleCall(buildCall("show"))).toEqual({
        kind: "failed",
        error: { code: "log_unavailable", message: error.message },
      });
      expect(errors).toEqual([]);
    },
  );

  it("returns failed and calls onError when the service throws", async () => {
    const { errors, handleCall } = createOwner({ getProposal: () => Promise.reject(new Error("a bug")) });

    const error = { code: "internal", message: "The source's owner failed. Its process log says why." };
    expect([await handleCall(buildCall("show")), errors]).toEqual([{ kind: "failed", error }, ["a bug"]]);
  });

  it.each([
    { ...buildCall("show"), v: 2 },
    buildCall("stop"),
    buildCall("constructor"),
    buildCall("show", { length: 9 }),
  ])("receives no call with another version or an unknown method: %j", (call) =>
    expect(OwnerCall.safeParse(call).success).toBe(false),
  );
});
