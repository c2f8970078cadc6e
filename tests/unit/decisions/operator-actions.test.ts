import { describe, expect, test } from "vitest";
import { decideRequest } from "../../../src/decisions/requests.js";
import {
  AGENT,
  ANA,
  BEN,
  BridgeHarness,
  expectOk,
  expectRefusal,
  openBuiltinModel,
  VIEWER,
} from "../../support/bridge-harness.js";
import { buildGantryOptions } from "../../support/gantry.js";
import { buildLatheOptions, buildOffsetArgs } from "../../support/lathe.js";

const PAYLOAD = { payload_kg: 2 };
const ACTIONS = [
  ["clear", {}],
  ["reset", {}],
  ["change_tool", {}],
  ["disturb", PAYLOAD],
] as const;

const formatStaleMessage = (cause: string) =>
  `Its preview no longer holds, because ${cause}. Observe and propose again.`;

test.each(ACTIONS)("%s needs an approver and a runner", async (name, input) => {
  const harness = await BridgeHarness.start();
  await harness.callGate("stop", VIEWER);
  expect(expectRefusal(await harness.callGate(name, VIEWER, input)).code).toBe("forbidden");

  harness.killRunner();
  expect(expectRefusal(await harness.callGate(name, ANA, input)).code).toBe("offline");
});

test.each(["reset", "change_tool"] as const)("%s is refused during a move", async (name) => {
  const harness = await BridgeHarness.start({ pace: 1 });
  await harness.startMove(0.5);

  expect(expectRefusal(await harness.callGate(name, ANA))).toEqual({
    code: "busy",
    message: "arm is carrying out prop_00010001. Wait for it to end, observe, then try again.",
  });
});

describe("a clear", () => {
  test("must name the latest stop, and then releases all latched stops", async () => {
    const harness = await BridgeHarness.start();
    const first = expectOk(await harness.callGate("stop", ANA)).stop_id;
    const { stop_id } = expectOk(await harness.callGate("stop", BEN));

    expect(expectRefusal(await harness.callGate("clear", ANA, { stop_id: first }))).toEqual({
      code: "stop_mismatch",
      message: `The latest stop is ${stop_id}, from person:ben. Look at it, then clear that one.`,
    });
    expectOk(await harness.callGate("clear", ANA, { stop_id }));
    expect(harness.getEvents().at(-1)).toMatchObject({ type: "stop_cleared", by: ANA, stop_id });
    expect(harness.state.name).toBe("idle");
  });

  test("of no stop records nothing", async () => {
    const harness = await BridgeHarness.start();
    expectOk(await harness.callGate("clear", ANA));

    expect(harness.getEventTypes(2)).toEqual([]);
  });

  test("is refused until an interrupted motion has been brought to rest", async () => {
    const harness = await BridgeHarness.start({ pace: 1 });
    await harness.startMove(0.5);
    harness.crash();
    await harness.startBridge();
    harness.transport.drop("recover");
    await harness.advanceClock();

    expect(expectRefusal(await harness.callGate("clear", ANA)).code).toBe("busy");
  });
});

test("a reset starts the episode again and makes pending proposals stale, but leaves a stop latched", async () => {
  const harness = await BridgeHarness.start();
  await harness.runMove(0.2);
  const proposalRef = await harness.propose(0.3);
  await harness.callGate("stop", ANA);
  await harness.callGate("reset", BEN);

  expect(harness.getEvents("episode_reset")).toMatchObject([{ by: BEN }]);
  expect(harness.getProposalStatus(proposalRef)?.message).toBe(formatStaleMessage("the episode was reset"));
  expect([harness.state.name, harness.state.machine.snapshot.step]).toEqual(["stopped", 0]);
});

describe("a disturbance", () => {
  test.each([
    [{ payload_kg: 2 }, { link: "link_2", force: [0, 0, -19.62] }, 0, null],
    [{ link: "link_1", payload_kg: 1, duration_s: 3 }, { link: "link_1", force: [0, 0, -9.81] }, 0, 300],
    [{ force: [1, 2, 3], after_s: 0.5 }, { link: "link_2", force: [1, 2, 3] }, 50, 20],
    [{ joint: "joint_2", torque: 0, duration_s: 1e-9 }, { joint: "joint_2", torque: 0 }, 0, 1],
  ])("of %j becomes a load in whole steps", async (args, load, delay_steps, duration_steps) => {
    const harness = await BridgeHarness.start({ opened: await openBuiltinModel("arm2") });
    const { disturbance } = expectOk(await harness.callGate("disturb", ANA, args));

    expect(disturbance).toEqual({ id: 3, load, delay_steps, duration_steps, from_step: null });
    expect(harness.getEvents("disturbed")).toMatchObject([{ seq: 3, by: ANA, arguments: args }]);
  });

  test.each([
    [{ joint: "elbow", torque: 1 }, ["hand"], "elbow", "The model has no joint elbow. It has: x, y, z, grip."],
    [{ link: "foot", ...PAYLOAD }, ["hand", "arm"], "foot", "The model has no link foot. It has: hand, arm."],
    [PAYLOAD, [], "to push", "The model has no link to push. It has: none."],
  ])("of %j needs a part that the model has", async (args, links, part, message) => {
    const harness = await BridgeHarness.start(buildGantryOptions({}, { links }));

    expect(expectRefusal(await harness.callGate("disturb", ANA, args))).toEqual({
      code: "invalid_value",
      message,
      part,
    });
  });

  test("makes pending proposals stale, and needs the control level", async () => {
    const harness = await BridgeHarness.start();
    const proposalRef = await harness.propose(0.1);
    await harness.callGate("disturb", ANA, PAYLOAD);
    expect(harness.getProposalStatus(proposalRef)?.message).toBe(formatStaleMessage("the machine was disturbed"));

    const recommendOnly = await BridgeHarness.start({ policy: { capability: "recommend" } });
    expect(expectRefusal(await recommendOnly.callGate("disturb", ANA, PAYLOAD))).toEqual({
      code: "capability",
      message: "This source is at the recommend level, and that needs control.",
    });
  });

  test("is refused when 16 are set", async () => {
    const harness = await BridgeHarness.start();
    for (let count = 0; count < 16; count++) expectOk(await harness.callGate("disturb", ANA, PAYLOAD));

    expect(expectRefusal(await harness.callGate("disturb", ANA, PAYLOAD))).toEqual({
      code: "disturbance_limit",
      message: "16 disturbances are set already, the most allowed. A reset removes them.",
      limit: 16,
    });
  });
});

describe("a tool change", () => {
  test("is recorded, and makes pending proposals stale", async () => {
    const harness = await BridgeHarness.start(buildLatheOptions());
    const proposalRef = await harness.propose(buildOffsetArgs(1));

    expect(expectOk(await harness.callGate("change_tool", ANA, { tool: "drill" }))).toEqual({
      changed: true,
      source: "arm",
      tool: "drill",
    });
    expect(harness.getEvents("tool_changed")).toMatchObject([{ by: ANA, tool: "drill" }]);
    expect(harness.getProposalStatus(proposalRef)?.message).toBe(formatStaleMessage("drill was changed"));
  });

  test("must name one of the tools, unless there is only one", async () => {
    const getRefusal = async (harness: BridgeHarness, input: object) =>
      expectRefusal(await harness.callGate("change_tool", ANA, input));
    const twoTools = await BridgeHarness.start(buildLatheOptions());
    const oneTool = await BridgeHarness.start(buildLatheOptions());
    oneTool.state.machine.description.tools = ["saw"];
    const message = "Name one of its tools: drill, cutter.";

    expect(await getRefusal(twoTools, {})).toEqual({ code: "invalid_value", message });
    expect(await getRefusal(twoTools, { tool: "saw" })).toEqual({ code: "invalid_value", message, part: "saw" });
    expect((await getRefusal(await BridgeHarness.start(), {})).message).toBe("This source has no tools.");
    expect(expectOk(await oneTool.callGate("change_tool", ANA)).tool).toBe("saw");
  });
});

test("a stop is decided only to be refused: one that is allowed never waits for a decision", async () => {
  const { state } = await BridgeHarness.start();
  const decideStop = (by) => decideRequest(state, { by, request: { kind: "stop", arguments: {} } }, 0);

  expect(decideStop(AGENT)).toMatchObject({ refusal: { code: "forbidden" } });
  expect(() => decideStop(ANA)).toThrow("goes straight to the runner");
});
