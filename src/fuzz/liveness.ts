import type { Answer } from "../events/refusal.js";
import type { Identity } from "../events/values.js";
import type { CallContext } from "./gate-client.js";
import { APPROVERS, PLANNER } from "./identities.js";
import { buildSmallMoves, type Input } from "./moves.js";
import { approveAsNext, getView } from "./request-driver.js";
import type { BridgeProcess } from "./simulation/bridge-process.js";
import type { Simulation } from "./simulation/simulation.js";
import type { SourceHarness } from "./simulation/source-harness.js";

/** Longer than the longest move at the slowest pace. */
const TIMEOUT_MS = 200_000;
/** Long enough to detect a lost runner, and for every retransmission. */
const SETTLE_MS = 3100;

/** With faults disabled, all pending work must end, and a new move must be verified. */
export async function checkLiveness(cell: Simulation): Promise<void> {
  const { client, context, harnesses } = cell;
  context.story?.push("Faults are disabled.");

  await disableFaults();
  await waitUntil(() => client.isIdle, "calls are still unanswered");
  if (!cell.failed) client.checkStopsRecorded();

  await restoreOwnSetup();
  for (const harness of harnesses) {
    const failure = !cell.failed && (await trySmallMove(harness));
    if (failure) reportFailure(failure, harness);
  }

  async function disableFaults() {
    for (const process of cell.processes) process.effectsLeft = Infinity;
    const injectors = harnesses.flatMap((each) => [
      each.toRunner.injector,
      each.toBridge.injector,
      ...Object.values(each.host.injectors),
    ]);
    for (const injector of [cell.log.injector, ...injectors]) injector.plan = undefined;

    await cell.advance(Math.max(0, context.faultsEndMs - context.clock.getMonotonicMs()) + SETTLE_MS);
    await waitUntil(() => cell.processes.every(({ gate }) => gate), "a bridge neither starts nor ends");
  }

  /** Keeps the bridge that ran during the faults if possible, since its recovery is under test. */
  async function restoreOwnSetup() {
    // Of two concurrent starts the earlier may win, so the latest choice need not be in force.
    const { model, envelope, policy } = (cell.processes.at(-1) ?? cell).setupChoice;
    const isServed = () => harnesses.every((each) => each.isServed && cell.processes.at(-1)?.isServing(each));
    const isReady = () => isServed() && cell.isReady;

    if (harnesses.every(({ host, state }) => host.source?.spec.hashed.sha256 === state.setup?.model_sha256)) {
      if (isServed()) await waitUntil(isReady, "a source does not become ready");
      if (isServed() && envelope === 0 && policy === 0) return;
    }

    for (const process of cell.processes) void process.close();
    await stepUntil(() => cell.processes.length === 0, "a bridge does not shut down");
    cell.start({ model, envelope: 0, policy: 0 });
    await stepUntil(isReady, "a source is not ready after a restart");
  }

  /** Returns the failure, if any. */
  async function trySmallMove(harness: SourceHarness): Promise<string | undefined> {
    const { state } = harness;
    const caller = { process: cell.processes.at(-1) as BridgeProcess, harness, by: APPROVERS[0] as Identity };

    await callGate(caller, "reset");
    if (state.isStopped) await callGate(caller, "clear");
    if (state.live.size > 0 || state.isStopped) return "the source is not idle after a reset and a clear";
    context.clock.shiftWallClock(3_600_000);

    let answer: Answer<unknown> | undefined;
    for (const move of buildSmallMoves(getView(caller))) {
      if (state.live.size === 0) answer = await callGate({ ...caller, by: PLANNER }, "propose", move);
    }
    const [entry] = state.live;
    if (!entry) return `no small move is accepted: ${answer?.ok === false && answer.error.message}`;

    for (let approval = 0; approval < state.setup.policy.approvals; approval++) {
      approveAsNext(client, caller, entry);
      await stepUntil(() => client.isIdle, "an approval is not answered");
    }
    await waitUntil(() => entry.stage === "ended", "an approved move does not end");
    return entry.ending?.type === "verified" ? undefined : `a valid move ends as ${entry.ending?.type}`;
  }

  async function callGate(caller: CallContext, kind: "reset" | "clear" | "propose", input?: Input) {
    const answers: Answer<unknown>[] = [];
    client.call(caller, kind, { source: caller.harness.id, ...input }, (answer) => answers.push(answer));
    await stepUntil(() => answers.length > 0, `a call to ${kind} is not answered`);
    return answers[0];
  }

  async function stepUntil(predicate: () => boolean, failure: string) {
    await cell.completeStep();
    await waitUntil(predicate, failure);
  }

  async function waitUntil(predicate: () => boolean, failure: string) {
    await cell.advance(TIMEOUT_MS, predicate);
    if (!predicate()) reportFailure(failure);
  }

  function reportFailure(failure: string, harness = harnesses[0]) {
    if (!cell.failed) harness?.addFinding(0, `with faults disabled, ${failure}`);
  }
}
