/** The MCP baseline: the official SDK, set up as its guide shows, with one tool that does nothing. */
import { serve } from "@hono/node-server";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";

const handler = createMcpHandler(() => {
  const server = new McpServer({ name: "empty", version: "1" });
  server.registerTool("nothing", {}, () => ({ content: [{ type: "text", text: "done" }] }));
  return server;
});

serve({ fetch: (request) => handler.fetch(request), hostname: "127.0.0.1", port: 0 }, ({ port }) =>
  console.log(JSON.stringify({ url: `http://127.0.0.1:${port}` })),
);
