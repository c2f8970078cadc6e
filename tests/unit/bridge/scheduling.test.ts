import { describe, expect, test } from "vitest";
import { MAX_WAITS_PER_REQUESTER } from "../../../src/bridge/call-limiter.js";
import { REFUSAL_BYTES_PER_MINUTE } from "../../../src/bridge/refusal-rate-limiter.js";
import type { Identity } from "../../../src/events/values.js";
import { AGENT, ANA, BEN, BridgeHarness, expectOk, expectRefusal } from "../../support/bridge-harness.js";
import { buildGantryOptions, buildPoseArgs, buildSlideArgs } from "../../support/gantry.js";
import { buildLatheOptions, buildOffsetArgs } from "../../support/lathe.js";

const SLOW_AGENTS = [1, 2, 3, 4].map((index): Identity => ({ id: `agent:slow${index}`, role: "agent" }));
/** About 11,700 steps, where a turn has 1,000. */
const SLOW_MOVE = buildSlideArgs("y", 1, { speed: 0.01 });
const SMALL_MOVE = buildSlideArgs("x", 0.1);

/** A gantry whose twin counts its steps. */
async function startGantry(envelope: object = {}) {
  const harness = await BridgeHarness.start(buildGantryOptions(envelope));
  return { harness, getTwinSteps: countTwinSteps(harness) };
}

function countTwinSteps({ twin }: BridgeHarness) {
  let stepCount = 0;
  const step = twin.step.bind(twin);
  twin.step = () => void stepCount++ ?? step();
  return () => stepCount;
}

/** Resolves once each agent has one preview in the runner and another in the queue. */
async function startSlowPreviews(harness: BridgeHarness) {
  const before = harness.transport.getSent("dry_run").length;
  const answered: string[] = [];
  const previews = [...SLOW_AGENTS, ...SLOW_AGENTS].map(async (by) => {
    const answer = await harness.gate.propose(by, { ...SLOW_MOVE, preview_only: true });
    answered.push(by.id);
    return answer;
  });
  await harness.runUntil(() => harness.transport.getSent("dry_run").length === before + SLOW_AGENTS.length);
  return { answered, previews: Promise.all(previews) };
}

describe("while agents' dry runs are in progress", () => {
  test.each(["approve", "decline", "reset"] as const)("%s is answered before any of them", async (kind) => {
    const { harness } = await startGantry();
    const { proposal_id, digest } = await harness.propose(SMALL_MOVE);
    const { answered } = await startSlowPreviews(harness);
    harness.transport.drop("report");

    const input = { approve: { proposal_id, digest }, decline: { proposal_id }, reset: {} }[kind];
    expectOk(await harness.runUntilSettled<never>(harness.gate[kind](ANA, input) as never, 0));
    expect(answered).toEqual([]);
  });

  test("another agent's small proposal waits for one turn of each", async () => {
    const { harness, getTwinSteps } = await startGantry();
    const { answered, previews } = await startSlowPreviews(harness);
    const before = getTwinSteps();

    await harness.propose(SMALL_MOVE);
    expect(answered).toEqual([]);
    expect(getTwinSteps() - before).toBeLessThan(8000);

    for (const answer of await harness.runUntilSettled(previews)) expectOk(answer);
    expect(answered).toEqual([...SLOW_AGENTS, ...SLOW_AGENTS].map(({ id }) => id));
  });

  test("a recovery runs before them, and before the same person's preview", async () => {
    const { harness } = await startGantry();
    void harness.gate.propose(ANA, { ...SLOW_MOVE, preview_only: true });
    const { answered } = await startSlowPreviews(harness);

    expect(expectRefusal(await harness.callGate("recover", ANA)).code).toBe("inside_envelope");
    expect(harness.transport.getSent("dry_run").map(({ urgent }) => urgent)).toEqual([...Array(5).fill(false), true]);
    expect(answered).toEqual([]);
  });

  test("an approval cancels them, and its own dry run is urgent", async () => {
    const { harness } = await startGantry();
    const proposalRef = await harness.propose(SMALL_MOVE);
    await harness.close();
    await harness.restart({ pace: 1 });
    const getTwinSteps = countTwinSteps(harness);
    const { previews } = await startSlowPreviews(harness);

    expectOk(await harness.approve(proposalRef));
    const codes = (await harness.runUntilSettled(previews)).map((answer) => expectRefusal(answer).code);
    expect(codes).toEqual(Array(8).fill("busy"));
    expect(await harness.runUntilEnded(proposalRef)).toMatchObject({ code: "verified" });
    expect(harness.transport.getSent("dry_run").at(-1)?.urgent).toBe(true);
    expect(getTwinSteps()).toBeLessThan(11_700);
  });

  test("a reset restarts them from the new state", async () => {
    const { harness } = await startGantry();
    await harness.runMove(SMALL_MOVE);
    const { previews } = await startSlowPreviews(harness);

    expectOk(await harness.callGate("reset", BEN));
    const hashes = (await harness.runUntilSettled(previews)).map((answer) => expectOk(answer).preview.start_hash);
    expect(hashes).toEqual(Array(8).fill(harness.state.machine.home.hash));
  });
});

test("a free-running source ticks between the previews of agents that never pause", async () => {
  const harness = await BridgeHarness.start(buildLatheOptions());
  let isFlooding = true;
  const floods = SLOW_AGENTS.map(async (by) => {
    while (isFlooding) expectOk(await harness.gate.propose(by, buildOffsetArgs(1, { preview_only: true })));
  });

  const steps = [(await harness.observe()).step, (await harness.observe()).step];
  isFlooding = false;
  await harness.runUntilSettled(Promise.all(floods));
  expect(steps[1]).toBeGreaterThan(steps[0]);
});

describe("an abort", () => {
  test.each(["arrives", "is lost"])("ends running and queued requests, when its message %s", async (fate) => {
    const { harness, getTwinSteps } = await startGantry();
    const controller = new AbortController();
    const calls = [1, 2, 3].map(() => harness.gate.propose(AGENT, SLOW_MOVE, controller.signal));
    await harness.runUntil(() => getTwinSteps() > 0);

    const restore = harness.transport.drop(({ type }) => type === "cancel" && fate === "is lost");
    controller.abort();
    restore();
    expect((await Promise.all(calls)).map((answer) => expectRefusal(answer).code)).toEqual(Array(3).fill("cancelled"));

    // Any report shows the bridge that the runner still has the job.
    await harness.propose(SMALL_MOVE);
    await harness.advanceClock(1000);
    expect(getTwinSteps()).toBeLessThan(8000);
    expect(harness.getEventTypes(2)).toEqual(["proposed"]);
  });

  test("before the call starts nothing, and during the commit changes nothing", async () => {
    const { harness } = await startGantry();
    expect(expectRefusal(await harness.gate.propose(AGENT, SMALL_MOVE, AbortSignal.abort())).code).toBe("cancelled");
    expect(harness.transport.getSent("dry_run")).toEqual([]);

    const controller = new AbortController();
    const resume = harness.log.stallAppends();
    const proposing = harness.gate.propose(AGENT, SMALL_MOVE, controller.signal);
    await harness.advanceClock();
    controller.abort();
    resume();
    expect(expectOk(await harness.runUntilSettled(proposing)).status).toBe("validated");
  });

  test("frees a requester's waits", async () => {
    const { harness } = await startGantry();
    const input = { proposal_id: (await harness.propose(SMALL_MOVE)).proposal_id, wait_s: 300 };
    const controllers = Array.from({ length: MAX_WAITS_PER_REQUESTER }, () => new AbortController());
    const waits = controllers.map(({ signal }) => harness.gate.observe(AGENT, input, signal));
    expect(expectRefusal(await harness.callGate("observe", AGENT, input)).code).toBe("overloaded");

    for (const controller of controllers) controller.abort();
    for (const answer of await harness.runUntilSettled(Promise.all(waits), 0))
      expect(expectRefusal(answer).code).toBe("cancelled");
    expectOk(await harness.callGate("observe", AGENT, { ...input, wait_s: 1 }));
  });
});

describe("planning", () => {
  const buildLines = (count: number) =>
    Array.from({ length: count }, (_, index) => buildPoseArgs([0, index % 2 ? -0.9 : 0.9, 0], { path: "line" }));

  test.each([buildPoseArgs([0.1, 0, 0]), { steps: [SMALL_MOVE, SMALL_MOVE] }])(
    "happens in the runner, for %j",
    async (args) => {
      const { harness } = await startGantry();
      const restore = harness.transport.drop("plan");
      const proposing = harness.gate.propose(AGENT, args);
      await harness.advanceClock(200);
      expect(harness.transport.getSent("dry_run")).toEqual([]);

      restore();
      expectOk(await harness.runUntilSettled(proposing));
    },
  );

  test("that does not fit the machine is refused, and never recorded as a plan", async () => {
    const { harness } = await startGantry();
    harness.transport.intercept((message) => {
      if (message.type === "report" && message.plan?.planned.answer.ok)
        message.plan.planned.answer.data[0].segment.path[1].pop();
      return message;
    });

    expect(expectRefusal(await harness.callGate("propose", ANA, buildPoseArgs([0.1, 0, 0])))).toEqual({
      code: "prediction_invalid",
      message: "The dry run cannot be trusted: a planned step does not match the machine's joints. Nothing moved.",
    });
  });

  test("of refused requests adds a bounded number of bytes to the log each minute", async () => {
    const { harness } = await startGantry({ workspace: { x: [-1, 1], y: [-1, 0.3], z: [-1, 1] } });
    for (let count = 0; count < 20; count++) await harness.callGate("propose", AGENT, { steps: buildLines(32) });
    const sizes = harness.getEvents("request_refused").map((event) => JSON.stringify(event).length);

    expect(20 * sizes[0]).toBeGreaterThan(2 * REFUSAL_BYTES_PER_MINUTE);
    expect(sizes).toHaveLength(Math.ceil(REFUSAL_BYTES_PER_MINUTE / sizes[0]));
    await harness.advanceClock(60_500);
    expect(harness.getEvents("refusals_counted")).toMatchObject([{ counts: { workspace: 20 - sizes.length } }]);
  });
});
