import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { registerCleanup } from "../support/cleanup.js";

const TOOL_NAME = /physical_propose_action$/;

/** One turn of the model: a tool call, or the final text. */
type Turn = { name: string; namespace?: string; input: object } | undefined;

interface ModelApi {
  path: RegExp;
  listTools(body): { name: string; namespace?: string; schema: object }[];
  /** Returns the tool results in the conversation so far. */
  listResults(body): unknown[];
  /** Returns the server-sent events of a streamed reply. */
  buildEvents(turn: Turn): object[];
}

const ANTHROPIC_MESSAGES: ModelApi = {
  path: /^\/v1\/messages(\?|$)/,
  listTools: ({ tools = [] }) => tools.map(({ name, input_schema }) => ({ name, schema: input_schema })),
  listResults: ({ messages }) =>
    messages.flatMap(({ content }) => content).filter(({ type }) => type === "tool_result"),
  buildEvents(turn) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const [content_block, delta] = turn
      ? [
          { type: "tool_use", id: `toolu_${turn.name}`, name: turn.name, input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(turn.input) },
        ]
      : [
          { type: "text", text: "" },
          { type: "text_delta", text: "Done." },
        ];
    return [
      {
        type: "message_start",
        message: { id: `msg_${turn?.name}`, type: "message", role: "assistant", model: "mock", content: [], usage },
      },
      { type: "content_block_start", index: 0, content_block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: turn ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};

const OPENAI_RESPONSES: ModelApi = {
  path: /^\/v1\/responses$/,
  listTools: ({ tools = [] }) =>
    tools
      .flatMap((tool) => tool.tools?.map((each) => ({ ...each, namespace: tool.name })) ?? tool)
      .map(({ name, namespace, parameters }) => ({ name, namespace, schema: parameters })),
  listResults: ({ input }) => input.filter(({ type }) => type === "function_call_output"),
  buildEvents(turn) {
    const item = turn
      ? {
          type: "function_call",
          call_id: "call_1",
          name: turn.name,
          namespace: turn.namespace,
          arguments: JSON.stringify(turn.input),
        }
      : {
          type: "message",
          id: "msg_1",
          role: "assistant",
          content: [{ type: "output_text", text: "Done.", annotations: [] }],
        };
    return [
      { type: "response.created", response: { id: "resp_1" } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id: "resp_1", output: [item] } },
    ];
  },
};

const GEMINI_CONTENT: ModelApi = {
  path: /:streamGenerateContent/,
  listTools: ({ tools = [] }) =>
    tools
      .flatMap((tool) => tool.functionDeclarations ?? [])
      .map((each) => ({ name: each.name, schema: each.parametersJsonSchema })),
  listResults: ({ contents }) => contents.flatMap(({ parts }) => parts).filter((part) => part.functionResponse),
  buildEvents(turn) {
    const part = turn ? { functionCall: { name: turn.name, args: turn.input } } : { text: "Done." };
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
  },
};

/**
 * Starts a model on loopback that calls the propose tool once, with `buildInput(schema)`, and then ends its turn. It is
 * also the clients' HTTP proxy, which forwards nothing and lists each other host that they ask for in `otherHosts`.
 */
export async function startMockModel(buildInput: (schema: object) => object) {
  const [toolResults, otherHosts] = [[], []];

  const calledTools = new Set<string>();

  function chooseTurn(tools: ReturnType<ModelApi["listTools"]>): Turn {
    // Claude Code lists an MCP tool only after the model has loaded it with ToolSearch.
    const tool = tools.find(({ name }) => TOOL_NAME.test(name)) ?? tools.find(({ name }) => name === "ToolSearch");
    if (!tool || calledTools.has(tool.name)) return undefined;

    calledTools.add(tool.name);
    const searchInput = { query: "select:mcp__holdpoint__physical_propose_action", max_results: 1 };
    return { ...tool, input: tool.name === "ToolSearch" ? searchInput : buildInput(tool.schema) };
  }

  const server = createServer(async (request, response) => {
    if (!request.url.startsWith("/")) otherHosts.push(request.url);
    const api = [ANTHROPIC_MESSAGES, OPENAI_RESPONSES, GEMINI_CONTENT].find(({ path }) => path.test(request.url));
    if (!api || request.method !== "POST") return response.writeHead(404).end();

    const body = JSON.parse(await text(request));
    toolResults.push(...api.listResults(body));
    const events = api.buildEvents(chooseTurn(api.listTools(body)));

    if (api === OPENAI_RESPONSES && !body.stream) {
      return response
        .writeHead(200, { "content-type": "application/json" })
        .end(JSON.stringify(events.at(-1).response));
    }
    const messages = events.map(
      (event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`,
    );
    response.writeHead(200, { "content-type": "text/event-stream" }).end(messages.join(""));
  });
  server.on("connect", (request, socket) => {
    otherHosts.push(request.url);
    socket.destroy();
  });

  await once(server.listen(0, "127.0.0.1"), "listening");
  registerCleanup(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, toolResults, otherHosts };
}
