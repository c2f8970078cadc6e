import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { buildJointMove } from "../support/cells.js";
import { registerCleanup } from "../support/cleanup.js";
import { runNode } from "../support/programs.js";
import { startServer } from "../support/server.js";

/** The Messages API on loopback. Each turn is given the last tool result, and returns a block of content. */
async function startMockModel(turns: ((result) => object | Promise<object>)[]) {
  const requests = [];
  const api = createServer(async (request, response) => {
    const body = await json(request);
    const { content } = body.messages.at(-1);
    const turn = turns[requests.push(body) - 1];

    const block = await turn(Array.isArray(content) && JSON.parse(content[0].content));
    const stop_reason = block.type === "tool_use" ? "tool_use" : "end_turn";
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ type: "message", role: "assistant", content: [block], stop_reason }));
  });
  await once(api.listen(0, "127.0.0.1"), "listening");
  registerCleanup(() => api.close());
  return { requests, url: `http://127.0.0.1:${api.address().port}` };
}

const buildToolUse = (id: string, name: string, input: object) => ({ type: "tool_use", id, name, input });

test("the example loop gives a model the tools, its refusal and the outcome of its approved move", async () => {
  const server = await startServer();
  const model = await startMockModel([
    () => buildToolUse("first", "physical_propose_action", buildJointMove(1.2)),
    ({ error }) => buildToolUse("second", "physical_propose_action", error.suggestion),
    async ({ data: { proposal, digest } }) => {
      await server.ana.approve({ proposal_id: proposal.proposal_id, digest });
      return buildToolUse("third", "physical_get_observation", { proposal_id: proposal.proposal_id, wait_s: 60 });
    },
    ({ data }) => ({ type: "text", text: `The move is ${data.proposal.state}.` }),
  ]);

  const result = await runNode(["dist/examples/claude-agent.js", "Lower the arm"], {
    HOLDPOINT_URL: server.url,
    HOLDPOINT_TOKEN: server.tokens.agent,
    ANTHROPIC_BASE_URL: model.url,
    ANTHROPIC_API_KEY: "mock",
    ANTHROPIC_AUTH_TOKEN: "",
  });
  expect(result).toMatchObject({ status: 0, stdout: expect.stringMatching(/The move is verified\.\n$/) });

  const { tools, messages } = model.requests.at(-1);
  expect(tools.map(({ input_schema }) => input_schema.type)).toEqual(Array(4).fill("object"));
  expect(messages.filter(({ role }) => role === "user").map(({ content }) => content)).toMatchObject([
    "Lower the arm",
    [{ tool_use_id: "first", is_error: true }],
    [{ tool_use_id: "second", is_error: false }],
    [{ tool_use_id: "third", is_error: false }],
  ]);
});
