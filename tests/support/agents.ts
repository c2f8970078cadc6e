import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { registerCleanup } from "./cleanup.js";
import { MAIN } from "./cli.js";

export interface AgentOptions {
  /** The official SDK's major version. The 2.x client negotiates the newest protocol revision. */
  sdk?: "1.x" | "2.x";
  transport?: "http" | "stdio";
}

export type Agent = Awaited<ReturnType<typeof connectAgent>>;

const INFO = { name: "test", version: "1" };

/** An official MCP client, connected until clean-up. Each tool's method resolves to `{ok, trust, data | error}`. */
export async function connectAgent(
  url: string,
  token?: string,
  { sdk = "2.x", transport = "http" }: AgentOptions = {},
) {
  const client = sdk === "1.x" ? new ClientV1(INFO) : new Client(INFO, { versionNegotiation: { mode: "auto" } });
  const [Http, Stdio] = sdk === "1.x" ? [HttpV1, StdioV1] : [StreamableHTTPClientTransport, StdioClientTransport];

  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const env = { HOLDPOINT_URL: url, HOLDPOINT_TOKEN: token ?? "" };
  registerCleanup(() => client.close());
  await client.connect(
    transport === "http"
      ? new Http(new URL("/mcp", url), { requestInit: { headers } })
      : new Stdio({ command: process.execPath, args: [MAIN, "mcp"], env, stderr: "ignore" }),
  );

  const callTool = async (name: string, input: object = {}) =>
    JSON.parse((await client.callTool({ name, arguments: input })).content[0].text);
  return {
    client,
    callTool,
    sources: () => callTool("physical_list_sources"),
    envelope: (input?: object) => callTool("physical_get_envelope", input),
    observe: (input?: object) => callTool("physical_get_observation", input),
    propose: (input: object) => callTool("physical_propose_action", input),
  };
}
