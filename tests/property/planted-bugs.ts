import { Gate } from "../../src/bridge/gate.js";
import { Journal } from "../../src/bridge/journal.js";
import * as redaction from "../../src/bridge/redaction.js";
import { RequestProcessor } from "../../src/bridge/request-processor.js";
import * as approve from "../../src/decisions/approve.js";
import * as authorization from "../../src/decisions/authorization.js";
import * as availability from "../../src/decisions/availability.js";
import * as invalidation from "../../src/decisions/invalidation.js";
import * as ownership from "../../src/decisions/ownership.js";
import * as workBudget from "../../src/decisions/work-budget.js";
import * as arrival from "../../src/envelope/arrival.js";
import { Monitor } from "../../src/envelope/monitor.js";
import * as rate from "../../src/envelope/rate.js";
import * as actors from "../../src/events/actors.js";
import { refuse } from "../../src/events/refusal.js";
import * as disturbances from "../../src/planning/disturbances.js";
import * as validation from "../../src/protocol/validation.js";
import { JobScheduler } from "../../src/runner/job-scheduler.js";
import { PacedMotion } from "../../src/runner/paced-motion.js";
import { Runner } from "../../src/runner/runner.js";
import * as snapshots from "../../src/runner/snapshots.js";
import { StopLatch } from "../../src/runner/stop-latch.js";

export interface PlantedBug {
  promise: number;
  description: string;
  /** The run of campaign 1 that finds it. The test starts there, and continues if the generator has changed. */
  runIndex: number;
  /** The default is `joint1`. */
  cell?: string;
  /** Returns a function that restores the original code. */
  install(): () => void;
}

/** Replaces the export or method `owner[key]` with `wrap(original)`. */
export function patchFunction<Owner extends object, Key extends keyof Owner>(
  owner: Owner,
  key: Key,
  wrap: (original: Owner[Key]) => Owner[Key],
): PlantedBug["install"] {
  return () => {
    if (typeof owner[key] !== "function") throw new Error(`Cannot patch ${String(key)}: expected a function.`);
    const before = Object.getOwnPropertyDescriptor(owner, key) as PropertyDescriptor;
    Object.defineProperty(owner, key, { value: wrap(owner[key]), configurable: true, enumerable: before.enumerable });
    return () => void Object.defineProperty(owner, key, before);
  };
}

const isPrediction = (result: object) => "end_hash" in result;

export const PLANTED_BUGS: PlantedBug[] = [
  {
    promise: 0,
    description: "every proposal is refused",
    runIndex: 0,
    install: patchFunction(availability, "requireIdle", () => () => refuse("busy", "Not now.")),
  },
  {
    promise: 1,
    description: "an agent whose token has the approver's role may act",
    runIndex: 7,
    install: patchFunction(authorization, "authorizeOperatorAction", (authorize) => (by, policy) => {
      return authorize({ ...by, id: by.id.replace("agent:", "person:") }, policy);
    }),
  },
  {
    promise: 2,
    description: "names are compared without folding their case",
    runIndex: 9,
    install: patchFunction(actors, "isSameActor", () => (a, b) => a === b),
  },
  {
    promise: 3,
    description: "any digest is accepted",
    runIndex: 3,
    install: patchFunction(approve, "decideApproval", (decide) => (state, context, now) => {
      const { proposal_id, digest } = context.request.arguments;
      const corrected = { proposal_id, digest: state.proposals.live.get(proposal_id)?.proposedEvent.digest ?? digest };
      return decide(state, { ...context, request: { kind: "approve", arguments: corrected } }, now);
    }),
  },
  {
    promise: 3,
    description: "nothing makes a pending proposal stale",
    runIndex: 0,
    install: patchFunction(invalidation, "refuseStaleProposals", () => () => []),
  },
  {
    promise: 4,
    description: "a target just outside its range is clamped",
    runIndex: 9,
    install: patchFunction(Gate.prototype, "propose", (propose) => {
      return function (this: Gate, by, input) {
        const { value } = input as { value: number };
        const isNear = Math.abs(value) > 1 && Math.abs(value) < 1.001;
        return propose.call(this, by, isNear ? { ...(input as object), value: 0.9 * Math.sign(value) } : input);
      };
    }),
  },
  {
    promise: 5,
    description: "the monitor checks only the end of each slice",
    runIndex: 11,
    install: patchFunction(Monitor.prototype, "checkStep", (check) => {
      return function (this: Monitor, step) {
        return check.call(this, step) || (step % 10 !== 0 && !Number.isNaN(this.getCurrentViolation()?.value));
      };
    }),
  },
  {
    promise: 6,
    description: "a dry run need not arrive",
    runIndex: 9,
    install: patchFunction(
      arrival,
      "checkArrival",
      (checkArrival) =>
        (...args) =>
          isPrediction(args[3]) ? undefined : checkArrival(...args),
    ),
  },
  {
    promise: 7,
    description: "a move that ends is verified, wherever it ends",
    runIndex: 3,
    install: patchFunction(
      arrival,
      "checkArrival",
      (checkArrival) =>
        (...args) =>
          isPrediction(args[3]) ? checkArrival(...args) : undefined,
    ),
  },
  {
    promise: 8,
    description: "the engine's warnings are not read during a move",
    runIndex: 0,
    install: patchFunction(snapshots, "takeReadings", (read) => (simulator) => {
      return read(Object.assign(Object.create(simulator), { warning: () => undefined }));
    }),
  },
  {
    promise: 9,
    description: "an order that arrives after a stop is executed",
    runIndex: 1,
    install: patchFunction(StopLatch.prototype, "admitsOrder", () => () => true),
  },
  {
    promise: 9,
    description: "a stop does not revoke a first approval",
    runIndex: 0,
    install: patchFunction(invalidation, "decideStops", (decide) => (state, stops) => {
      return decide(state, stops).filter(({ type }) => type !== "refused");
    }),
  },
  {
    promise: 10,
    description: "an approval is acted on before its write has ended",
    runIndex: 0,
    install: patchFunction(Journal.prototype, "commit", (commit) => {
      return function (this: Journal, events, now) {
        if (events[0]?.type !== "approved") return commit.call(this, events, now);

        const { log } = this as unknown as { log: { append(...args: unknown[]): Promise<void> } };
        const { append } = log;
        log.append = async (...args) => {
          log.append = append;
          append(...args).catch(() => {});
        };
        return commit.call(this, events, now);
      };
    }),
  },
  {
    promise: 10,
    description: "a runner accepts an owner whose log is truncated",
    runIndex: 12,
    install: patchFunction(Runner.prototype, "receive", (receive) => {
      return function (this: Runner, message) {
        const internals = this as unknown as { epoch: number; durableSeq: number };
        if ((message as { type: string }).type === "hello") internals.durableSeq = internals.epoch;
        receive.call(this, message);
      };
    }),
  },
  {
    promise: 11,
    description: "a crash while idle latches no stop",
    runIndex: 2,
    install: patchFunction(ownership, "decideStart", (decide) => (state, ...rest) => {
      return decide(state, ...rest).filter(({ type }) => type !== "stop_latched" || state.name !== "idle");
    }),
  },
  {
    promise: 12,
    description: "a repeated confirmation resets the 250 ms timeout",
    runIndex: 33,
    install: patchFunction(PacedMotion.prototype, "markRecorded", (mark) => {
      return function (this: PacedMotion, count) {
        const internals = this as unknown as { confirmedMs: number; clock: { getMonotonicMs(): number } };
        mark.call(this, count);
        internals.confirmedMs = internals.clock.getMonotonicMs();
      };
    }),
  },
  {
    promise: 13,
    description: "a disturbance depends on unrecorded state",
    runIndex: 6,
    install: patchFunction(disturbances, "getActiveLoads", (getLoads) => {
      let calls = 0;
      return (...args) =>
        getLoads(...args).map((load) => ("joint" in load ? { ...load, torque: load.torque + 1e-9 * ++calls } : load));
    }),
  },
  {
    promise: 14,
    description: "a rate below one move per second is treated as unlimited",
    runIndex: 63,
    install: patchFunction(rate, "checkRateLimit", (check) => (envelope, ...rest) => {
      return envelope.rate.max_commands_per_s < 1 ? undefined : check(envelope, ...rest);
    }),
  },
  {
    promise: 14,
    description: "a person's action waits for agents' dry runs",
    runIndex: 0,
    install: patchFunction(RequestProcessor.prototype, "processNextRequest", (processNext) => {
      return async function (this: RequestProcessor) {
        const { bridge } = this as unknown as { bridge: { link: { jobs: { isEmpty: boolean } } } };
        return bridge.link.jobs.isEmpty && processNext.call(this);
      };
    }),
  },
  {
    promise: 14,
    description: "a job keeps the twin until it ends",
    runIndex: 11,
    install: patchFunction(JobScheduler.prototype, "endTurn", () => {
      return function (this: { current: unknown }) {
        this.current = undefined;
      };
    }),
  },
  {
    promise: 14,
    description: "a runner ignores a cancellation",
    runIndex: 28,
    install: patchFunction(Runner.prototype, "receive", (receive) => {
      return function (this: Runner, message) {
        if ((message as { type: string }).type !== "cancel") receive.call(this, message);
      };
    }),
  },
  {
    promise: 14,
    description: "dry runs have no budget of steps",
    runIndex: 11,
    cell: "slow-joint",
    install: patchFunction(workBudget, "computeMaxSteps", () => () => Infinity),
  },
  {
    promise: 15,
    description: "an agent is given a simulator's error",
    runIndex: 2,
    install: patchFunction(redaction, "redactAnswer", () => (_by, answer) => answer),
  },
  {
    promise: 15,
    description: "a refusal quotes the caller's keys unsanitized",
    runIndex: 0,
    install: patchFunction(validation, "parseArguments", (read) => (kind, input) => {
      const answer = read(kind, input);
      return answer.ok ? answer : refuse(answer.error.code, `${answer.error.message} ${Object.keys(input as object)}`);
    }),
  },
];
