/** An agent loop on Anthropic's SDK. The model calls Holdpoint's four tools until it ends its turn. */
import Anthropic from "@anthropic-ai/sdk";
import { AgentClient } from "holdpoint/client";

const MAX_TURNS = 30;

const { HOLDPOINT_URL: url, HOLDPOINT_TOKEN: token, ANTHROPIC_MODEL: model = "claude-sonnet-5-6" } = process.env;
const task = process.argv.slice(2).join(" ") || "Put the part on the fixture.";

const anthropic = new Anthropic();
const holdpoint = new AgentClient({ url, token });

const tools = (await holdpoint.listTools()).map(({ name, description, inputSchema }) => {
  return { name, description, input_schema: inputSchema as Anthropic.Tool.InputSchema };
});
const system = "You work a simulated machine through these tools. After each proposal, wait to learn how it ends.";
const messages: Anthropic.MessageParam[] = [{ role: "user", content: task }];

for (let turn = 1; ; turn++) {
  const { content, stop_reason } = await anthropic.messages.create({
    model,
    max_tokens: 8192,
    system,
    tools,
    messages,
  });
  messages.push({ role: "assistant", content });
  for (const block of content) if (block.type === "text") console.log(block.text);

  if (stop_reason === "end_turn") break;
  if (stop_reason !== "tool_use" || turn === MAX_TURNS) throw new Error(`Gave up at turn ${turn} (${stop_reason}).`);

  const results: Anthropic.ToolResultBlockParam[] = [];
  for (const block of content) if (block.type === "tool_use") results.push(await callTool(block));
  messages.push({ role: "user", content: results });
}

/** A refusal is returned to the model as a result. It names the limit, so the model can revise its request. */
async function callTool({ id, name, input }: Anthropic.ToolUseBlock): Promise<Anthropic.ToolResultBlockParam> {
  console.log(`> ${name} ${JSON.stringify(input)}`);
  const { structuredContent, isError } = await holdpoint.callTool(name, input as object);
  return { type: "tool_result", tool_use_id: id, content: JSON.stringify(structuredContent), is_error: isError };
}
