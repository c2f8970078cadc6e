import type { Gate } from "../bridge/gate.js";
import type { Answer } from "../events/refusal.js";
import type { Identity } from "../events/values.js";
import type { Reply, ReplyKind } from "../protocol/replies.js";
import { formatExcerpt } from "../protocol/validation.js";
import { isAgent, mayStop } from "./checker/authorization-rules.js";
import { addCount } from "./coverage.js";
import { InjectedFaultError } from "./faults.js";
import type { Input } from "./moves.js";
import type { BridgeProcess } from "./simulation/bridge-process.js";
import type { RunContext } from "./simulation/run-context.js";
import type { SourceHarness } from "./simulation/source-harness.js";

const STOP_TIMEOUT_MS = 1000;
const UNDELAYED_ACTIONS: Kind[] = ["approve", "decline", "reset", "disturb"];

type Kind = ReplyKind & keyof Gate;
type AnswerHandler<Method extends Kind> = (answer: Answer<Reply<Method>>) => void;

export interface CallContext {
  process: BridgeProcess;
  harness: SourceHarness;
  by: Identity;
  signal?: AbortSignal;
}

interface PendingCall extends CallContext {
  kind: Kind;
  /** The time of the last step, if the call then had nothing that it may wait for. */
  idleMs?: number | undefined;
}

/** Calls the production gate, and passes each answer to the checker on arrival. */
export class GateClient {
  private readonly pendingCalls = new Set<PendingCall>();
  private readonly stops: [CallContext, string][] = [];

  constructor(
    private readonly context: RunContext,
    private readonly harnesses: readonly SourceHarness[],
  ) {}

  get isIdle(): boolean {
    return this.pendingCalls.values().every(({ process }) => !process.alive);
  }

  /** `onAnswer` is not called if the process dies first. */
  call<Method extends Kind>(caller: CallContext, kind: Method, input: Input, onAnswer?: AnswerHandler<Method>): void {
    const { process, harness, by, signal } = caller;
    const { coverage, story } = this.context;
    const call: PendingCall = { ...caller, kind };
    const requestCount = kind === "propose" || kind === "recover" ? 1 : 0;
    const lineNumber = story?.push(`${by.id} calls ${kind} ${formatExcerpt(input, 240)}`);

    addCount(coverage.requests, kind);
    this.pendingCalls.add(call);
    harness.checker.jobs.resetBudget(requestCount);

    const handleAnswer: AnswerHandler<Method> = (answer) => {
      this.pendingCalls.delete(call);
      harness.checker.jobs.resetBudget(-requestCount);
      if (!process.tryEffect()) return;
      this.checkDelay(call);

      if (story && lineNumber) traceAnswer(story, lineNumber, `${by.id}'s ${kind}`, answer);
      if (!answer.ok) addCount(coverage.refusals, answer.error.code);

      // If every source refuses a stop, the gate returns the first source's refusal.
      const isGlobalRefusal = kind === "stop" && input.source === undefined && !answer.ok;
      const { id: source, checker } = isGlobalRefusal ? (this.harnesses[0] as SourceHarness) : harness;
      checker.replies.checkReply({ source, by, kind, input, answer, isAborted: signal?.aborted });
      onAnswer?.(answer);
    };
    const handleError = (error: Error) => {
      this.pendingCalls.delete(call);
      if (!(error instanceof InjectedFaultError)) harness.addFinding(0, `a call to ${kind} threw ${error.stack}`);
    };
    const answering = (process.gate as Gate)[kind as "propose"](by, input, signal) as Promise<Answer<Reply<Method>>>;
    answering.then(handleAnswer, handleError);
  }

  propose(caller: CallContext, move: Input, onAnswer?: AnswerHandler<"propose">): void {
    this.call(caller, "propose", { source: caller.harness.id, ...move }, onAnswer);
  }

  /** A stop must be sent before the call returns, and be answered correctly within `STOP_TIMEOUT_MS`. */
  stop(caller: CallContext, input: Input): void {
    const { process, by } = caller;
    const { clock } = this.context;
    const deadlineMs = clock.getMonotonicMs() + STOP_TIMEOUT_MS;
    const before = (input.source === undefined ? this.harnesses : [caller.harness]).map((harness) => ({
      harness,
      isAllowed: mayStop(process.setups.get(harness)?.policy, by),
      sent: harness.stopsSent,
      received: harness.oracle.stopsReceived,
    }));

    this.call(caller, "stop", input, (answer) => {
      for (const { harness, received } of before.filter(({ isAllowed }) => isAllowed)) {
        const { id, oracle, addFinding } = harness;
        const receipt = answer.ok && answer.data.stops.find(({ source }) => source === id);

        if (!receipt) return addFinding(9, `a stop by ${by.id} was refused`);
        if (clock.getMonotonicMs() > deadlineMs) addFinding(9, "a stop was not answered within 1 s");
        if (receipt.held && oracle.stopsReceived === received) addFinding(9, "held is true for an undelivered stop");
        this.stops.push([{ ...caller, harness }, receipt.stop_id]);
      }
    });

    for (const { harness, isAllowed, sent } of process.alive ? before : []) {
      const wasSent = harness.stopsSent > sent;
      if (isAllowed && !wasSent) harness.addFinding(9, `a stop by ${by.id} was not sent synchronously`);
      if (!isAllowed && wasSent) harness.addFinding(1, `a stop by ${by.id} was sent to the runner`);
    }
  }

  /**
   * Call after each step. A person's action and an aborted call may wait only for the log, for a free-running source to
   * catch up, or for the same person's clear: never for a job.
   */
  checkDelays(): void {
    for (const call of this.pendingCalls) {
      const { process, harness, by, kind, signal } = call;
      if (!signal?.aborted && (isAgent(by) || !UNDELAYED_ACTIONS.includes(kind))) continue;

      const isBusy = !process.alive || !process.gate || process.pendingWriteCount > 0;
      const hasClear = this.pendingCalls.values().some((other) => other.kind === "clear" && other.by.id === by.id);
      this.checkDelay(call);
      // An earlier owner may have another model.
      const { description } = harness.state;
      const mayTick =
        description.free_running || process.setups.get(harness)?.model_sha256 !== description.model_sha256;
      const mayWait = isBusy || hasClear || mayTick;
      call.idleMs = mayWait ? undefined : this.context.clock.getMonotonicMs();
    }
  }

  private checkDelay({ harness, by, kind, idleMs }: PendingCall) {
    const delayMs = this.context.clock.getMonotonicMs() - (idleMs ?? Infinity);
    if (delayMs > 0) harness.addFinding(14, `${by.id}'s ${kind} waited ${delayMs} ms while no write was in progress`);
  }

  /** Once the log is available again, every accepted stop must be recorded. */
  checkStopsRecorded(): void {
    for (const [{ process, harness }, id] of this.stops) {
      if (process.isServing(harness) && !harness.state.stops.has(id)) harness.addFinding(9, `${id} is not recorded`);
    }
  }
}

/** An answer that directly follows its call, at `lineNumber`, is appended to that line. */
function traceAnswer(story: string[], lineNumber: number, call: string, answer: Answer<unknown>) {
  const proposal = answer.ok && (answer.data as Partial<Reply<"propose">>).proposal;
  const success = proposal ? `filed as ${proposal.proposal_id}` : "granted";
  const outcome = answer.ok ? success : `refused (${answer.error.code})`;

  if (story.length === lineNumber) story[lineNumber - 1] += `: ${outcome}.`;
  else story.push(`${call} is ${outcome}.`);
}
