import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { type Agent, connectAgent } from "../support/agents.js";
import { buildArmEnvelope, buildArmSource, buildJointMove, writeCell } from "../support/cells.js";
import { spawnCli } from "../support/cli.js";
import { type Server, startServer } from "../support/server.js";
import { buildJsonHeaders, sendRawRequest } from "../support/server-http.js";
import { readDataDirectoryEvents } from "../support/server-log.js";

const READ_ONLY_TOOLS = ["physical_list_sources", "physical_get_observation", "physical_get_envelope"];
const TOOLS = [...READ_ONLY_TOOLS, "physical_propose_action"];
const OUTCOME = { entity: "joint_1", quantity: "pos", lo: 0.4, hi: 0.6, unit: "rad", by_sim_time_s: 10 };

const listToolNames = async ({ client }: Agent) => (await client.listTools()).tools.map(({ name }) => name);

let server: Server;
let agent: Agent;

beforeAll(async () => {
  server = await startServer();
  agent = await connectAgent(server.url, server.tokens.agent);
});
beforeEach(async () => {
  await server.ana.clear();
  await server.ana.reset();
});

describe.each([
  ["1.x", "http"],
  ["2.x", "http"],
  ["1.x", "stdio"],
  ["2.x", "stdio"],
] as const)("the official %s client over %s", (sdk, transport) => {
  test("finds four tools, proposes, and reads how the move ended", async () => {
    const testAgent = await connectAgent(server.url, server.tokens.agent, { sdk, transport });
    expect(await listToolNames(testAgent)).toEqual(TOOLS);
    expect(testAgent.client.getInstructions()).toContain("A person approves");

    const { proposal, digest } = (await testAgent.propose(buildJointMove(0.5))).data;
    const finalObservation = testAgent.observe({ proposal_id: proposal.proposal_id, wait_s: 50 });
    await server.ana.approve({ proposal_id: proposal.proposal_id, digest });
    expect((await finalObservation).data.proposal.state).toBe("verified");

    const refusal = await testAgent.client.callTool({ name: "physical_propose_action", arguments: buildJointMove(45) });
    const body = { ok: false, trust: "untrusted", error: { code: "range" } };
    expect(refusal).toMatchObject({ isError: true, content: [{ type: "text" }], structuredContent: body });
    expect(JSON.parse(refusal.content[0].text)).toEqual(refusal.structuredContent);
  });
});

test.each([undefined, "*/*", "application/json"])(
  "an agent with no SDK, which accepts %s, is answered in JSON",
  async (accept) => {
    const headers = { ...buildJsonHeaders(server.tokens.agent), ...(accept && { accept }) };
    const callMethod = async (method: string, params: object) => {
      const message = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
      return (await sendRawRequest(`${server.url}/mcp`, { headers }, message)).body.result;
    };
    const initializeParams = {
      protocolVersion: "2025-03-26",
      capabilities: {},
      clientInfo: { name: "plain", version: "1" },
    };

    expect(await callMethod("initialize", initializeParams)).toMatchObject({ serverInfo: { name: "holdpoint" } });
    expect((await callMethod("tools/list", {})).tools.map(({ name }) => name)).toEqual(TOOLS);
    const { content } = await callMethod("tools/call", { name: "physical_get_envelope" });
    expect(JSON.parse(content[0].text)).toMatchObject({ ok: true, data: { envelope_version: 0 } });
  },
);

describe("the tools", () => {
  test("are exactly four, and none approves, applies, stops or clears", async () => {
    const { proposal, digest } = (await agent.propose(buildJointMove(0.2))).data;
    const asApprover = await connectAgent(server.url, server.tokens.ana);
    expect(await listToolNames(asApprover)).toEqual(TOOLS);

    for (const name of [
      "approve",
      "physical_approve",
      "physical_apply",
      "stop",
      "physical_clear_stop",
      "constructor",
    ]) {
      const { error } = await asApprover.callTool(name, { proposal_id: proposal.proposal_id, digest });
      expect(error).toMatchObject({ code: "not_found", message: expect.stringContaining(TOOLS.join(", ")) });
    }
    expect((await agent.observe()).data).toMatchObject({ step: 0, stopped: false });
  });

  test("have flat schemas that strict clients accept, with every argument explained", async () => {
    for (const { name, inputSchema } of (await agent.client.listTools()).tools) {
      expect(inputSchema, name).toMatchObject({ type: "object", additionalProperties: false });
      // The only list of types is an optional key's, with null.
      expect(JSON.stringify(inputSchema).replace(/\[("\w+"),"null"\]/g, "$1"), name).not.toMatch(
        /"(anyOf|oneOf|allOf|not|\$ref|prefixItems|propertyNames|exclusiveM..imum)":|"(items|type)":\[|"additionalProperties":\{/,
      );
      for (const [key, property] of Object.entries(inputSchema.properties)) {
        expect(property, `${name} ${key}`).toMatchObject({
          type: [expect.any(String), "null"],
          description: expect.any(String),
        });
      }
    }
  });

  test("that need more than any source's capability are not listed, and refuse", async () => {
    const readOnlyServer = await startServer({ cell: writeCell({ arm: buildArmSource({ capability: "analyse" }) }) });
    const testAgent = await connectAgent(readOnlyServer.url, readOnlyServer.tokens.agent);

    expect(await listToolNames(testAgent)).toEqual(READ_ONLY_TOOLS);
    expect((await testAgent.sources()).data).toMatchObject({ max_capability: "analyse", tools: READ_ONLY_TOOLS });
    expect((await testAgent.propose(buildJointMove(0.1))).error.code).toBe("capability");
  });

  test("answer in the v0 shapes", async () => {
    const sources = { org_id: "test", simulated: true, max_capability: "control", tools: TOOLS };
    expect(await agent.sources()).toMatchObject({ ok: true, trust: "untrusted", data: sources });
    expect((await agent.envelope()).data).toMatchObject(buildArmEnvelope());

    const observation = (await agent.observe()).data;
    expect(observation).toMatchObject({
      schema: "ragleap.physical.observation/0",
      observation_id: expect.stringMatching(/^obs_\d{6,12}$/),
      org_id: "test",
      simulated: true,
      source: { adapter: "mujoco", engine_version: "4.2.0", model_id: "arm2" },
      ...{ sim_time_s: 0, step: 0, seed: 0, truncated: false, dropped: 0, trust: "untrusted" },
    });
    expect(observation.entities[0]).toMatchObject({
      id: "joint_1",
      kind: "joint",
      joint_type: "hinge",
      pos_unit: "rad",
      vel_unit: "rad/s",
    });
    const tip = { id: "ee_x", kind: "site_position", value: expect.closeTo(0.9, 3), unit: "m" };
    expect(observation.sensors).toContainEqual(tip);

    const { data } = await agent.propose(
      buildJointMove(0.5, { expected_outcome: OUTCOME, reason: "Baisser le bras ☺" }),
    );
    expect(data).toMatchObject({ status: "validated", next: expect.stringContaining(data.proposal.proposal_id) });
    expect(data.proposal).toMatchObject({
      schema: "ragleap.physical.proposal/0",
      proposal_id: expect.stringMatching(/^prop_\d{6,12}$/),
      ...{ org_id: "test", requested_by: "agent:bot", capability: "control", dry_run: true },
      ...{ target: "joint_1", command: "set_position_target", params: { value: 0.5, unit: "rad" } },
      expected_outcome: { entity: "joint_1", quantity: "pos", within: [0.4, 0.6], unit: "rad", by_sim_time_s: 10 },
      state_ref: observation.observation_id,
      reason: "Baisser le bras ☺",
      expires_at: expect.closeTo(data.proposal.created_at + 300, 2),
    });
  });

  test("tell an agent of a decline and its note, and of a stop, but not of another agent's proposal", async () => {
    const { proposal_id } = (await agent.propose(buildJointMove(0.2))).data.proposal;
    await server.ana.decline({ proposal_id, note: "Lift it instead" });
    await server.ana.stop();

    const { data } = await agent.observe({ proposal_id });
    expect(data).toMatchObject({ stopped: true, proposal: { code: "declined", note: "Lift it instead" } });
    expect((await agent.propose(buildJointMove(0.2))).error.code).toBe("stopped");

    const other = await connectAgent(server.url, await server.createToken("agent:other"));
    expect((await other.observe({ proposal_id })).error.code).toBe("not_found");
  });

  test("attribute concurrent calls to their callers", async () => {
    const names = ["agent:a", "agent:b", "agent:c", "agent:d"];
    const connecting = names.map(async (name, index) =>
      connectAgent(server.url, await server.createToken(name), { sdk: index % 2 ? "1.x" : "2.x" }),
    );

    const answers = await Promise.all((await Promise.all(connecting)).map((each) => each.propose(buildJointMove(0.1))));
    expect(answers.map(({ data }) => data.proposal.requested_by)).toEqual(names);
  });

  test("preview a move without submitting it", async () => {
    const { data } = await agent.propose(buildJointMove(0.5, { preview_only: true }));

    expect(data).toMatchObject({ status: "previewed", proposal: null });
    expect(data.preview.joints[0].to).toBeCloseTo(0.5, 1);
    expect(await server.ana.pending()).toEqual({ pending: [] });
  });
});

describe("arguments", () => {
  test("a quoted number, or an object as JSON text, is read exactly, before hashing", async () => {
    const plain = buildJointMove(0.5, { expected_outcome: OUTCOME, idempotency_key: "same" });
    const quoted = { ...plain, value: "0.5", expected_outcome: JSON.stringify({ ...OUTCOME, lo: "0.4" }) };

    const first = await agent.propose(quoted);
    expect(first.data.proposal.params.value).toBe(0.5);
    const { proposal, digest, preview } = first.data;
    expect((await agent.propose(plain)).data).toMatchObject({ proposal, digest, preview, repeated: true });
  });

  test.each(["", null, "0,5", true, " ", "0x1", "Infinity", [0.5]])(
    "%j is refused by name as a number",
    async (value) => {
      expect((await agent.propose(buildJointMove(value))).error).toMatchObject({
        code: "invalid_value",
        message: expect.stringContaining(`\`value\` must be a finite number, not ${JSON.stringify(value)}`),
      });
    },
  );

  test.each([
    ["range", buildJointMove(45), "-1.5 to 1.5 rad"],
    ["unit", buildJointMove(45, { unit: "deg" }), "-1.5 to 1.5 rad"],
    ["target_not_allowed", buildJointMove(0, { target: "wrist" }), "joint_1, joint_2"],
    ["command_not_allowed", buildJointMove(0, { command: "set_torque" }), "set_position_target"],
    ["outcome_entity", buildJointMove(0.5, { expected_outcome: { ...OUTCOME, entity: "wrist" } }), "joint_1"],
    ["outcome_time", buildJointMove(0.5, { expected_outcome: { ...OUTCOME, by_sim_time_s: 0 } }), "absolute"],
    ["bad_arguments", buildJointMove(0, { approved: true }), "`approved` is not a known key"],
    ["bad_arguments", buildJointMove(0, { unit: undefined }), "`unit` is required"],
    ["invalid_value", buildJointMove(0, { reason: "safe\u202e" }), "`reason` must be one line"],
    ["invalid_value", buildJointMove(0, { reason: "x".repeat(501) }), "at most 500"],
  ])("the refusal %s names the expected value", async (code, input, hint) => {
    expect((await agent.propose(input)).error).toMatchObject({ code, message: expect.stringContaining(hint) });
  });

  test("a call that matches no schema is still recorded, with who made it", async () => {
    await agent.propose({ value: "fast" });

    const recorded = { type: "request_refused", by: { id: "agent:bot" }, request: { text: '{"value":"fast"}' } };
    expect((await readDataDirectoryEvents(server.data)).at(-1)).toMatchObject(recorded);
  });
});

describe("holdpoint mcp", () => {
  test("keeps stdout for the protocol, whatever logs, and ends with its input", async () => {
    const noisy = "--import=data:text/javascript,process.stdin.on('end',()=>console.log('noise'))";
    const env = { HOLDPOINT_URL: server.url, HOLDPOINT_TOKEN: "hp_unknown", NODE_OPTIONS: noisy };
    const relay = spawnCli(["mcp"], { env });
    const sendMessage = (message: object) =>
      relay.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

    const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1" } };
    sendMessage({ id: 1, method: "initialize", params });
    sendMessage({ method: "notifications/initialized" });
    sendMessage({ id: 2, method: "tools/call", params: { name: "physical_get_observation", arguments: {} } });
    await relay.waitForOutput(/"id":2/);
    relay.child.stdin.end();

    const { status, stdout, stderr } = await relay.exited;
    const messages = stdout.trimEnd().split("\n");
    expect(messages.map((line) => JSON.parse(line).id)).toEqual([1, 2]);
    expect(JSON.parse(messages[1]).result.structuredContent.error.code).toBe("unauthorized");
    expect(stderr).toContain("noise");
    expect(status).toBe(0);
  });

  test("reports an unreachable server, and recovers after its restart", async () => {
    const first = await startServer();
    const testAgent = await connectAgent(first.url, first.tokens.agent, { transport: "stdio" });
    expect((await testAgent.observe()).ok).toBe(true);

    await first.kill("SIGTERM");
    expect((await testAgent.observe()).error).toMatchObject({
      code: "offline",
      message: expect.stringContaining(first.url),
    });
    expect(await listToolNames(testAgent)).toEqual(TOOLS);

    await startServer({ cell: first.cell, data: first.data, args: ["--port", new URL(first.url).port] });
    expect((await testAgent.observe()).ok).toBe(true);
  });
});
