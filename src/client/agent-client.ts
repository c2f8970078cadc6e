import { Client, SdkHttpError, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { type Answer, REFUSAL_STATUS, Refusal } from "../events/refusal.js";
import { HOLDPOINT_VERSION } from "../events/version.js";
import type { ProposalStatus, Reply } from "../protocol/replies.js";
import type { Input, Propose } from "./arguments.js";
import {
  type ClientOptions,
  DEFAULT_URL,
  RefusedError,
  UnreachableError,
  waitForProposalEnd,
} from "./operator-client.js";

/** Exceeds the maximum `wait_s`. */
const CALL_TIMEOUT_MS = 310_000;

/** Typed MCP client for the four tools. Connects on the first call, and reconnects after a failed one. */
export class AgentClient {
  private connection: Promise<Client> | undefined;

  constructor(private readonly options: Pick<ClientOptions, "url" | "token"> = {}) {}

  sources = () => this.getToolData<Reply<"sources">>("physical_list_sources", {});
  envelope = (input: Input<"envelope"> = {}) => this.getToolData<Reply<"envelope">>("physical_get_envelope", input);
  observe = (input: Input<"observe"> = {}) => this.getToolData<Reply<"observe">>("physical_get_observation", input);
  propose = ((input: object) => this.getToolData("physical_propose_action", input)) as Propose;

  /** Resolves when this agent's proposal reaches any terminal state. */
  ended = (proposal_id: string): Promise<ProposalStatus> => waitForProposalEnd(this, proposal_id);

  /** Returns the MCP tool definitions, for passing to a model. */
  listTools = () => this.sendRequest(async (client) => (await client.listTools()).tools);

  /** Returns the raw MCP result, for passing to a model. A tool's refusal is returned, not thrown. */
  callTool = (name: string, input: object, signal?: AbortSignal) =>
    this.sendRequest(
      (client) => client.callTool({ name, arguments: { ...input } }, { timeout: CALL_TIMEOUT_MS, signal }),
      signal,
    );

  async close(): Promise<void> {
    const client = await this.connection?.catch(() => undefined);
    this.connection = undefined;
    await client?.close();
  }

  private async getToolData<Data>(name: string, input: object): Promise<Data> {
    const answer = (await this.callTool(name, input)).structuredContent as Answer<Data>;
    if (answer.ok) return answer.data;
    throw toRefusedError(answer.error);
  }

  private async sendRequest<Result>(
    request: (client: Client) => Promise<Result>,
    signal?: AbortSignal,
  ): Promise<Result> {
    try {
      this.connection ??= this.connect();
      return await request(await this.connection);
    } catch (error) {
      signal?.throwIfAborted();
      this.connection = undefined;
      throw parseHttpRefusal(error) ?? new UnreachableError(this.options.url, error as Error);
    }
  }

  private async connect(): Promise<Client> {
    const { url = DEFAULT_URL, token } = this.options;
    const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};

    const client = new Client({ name: "holdpoint", version: HOLDPOINT_VERSION });
    const transportOptions = { requestInit: { headers }, fetch: fetchWithOwnSignal };
    await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", url), transportOptions));
    return client;
  }
}

/** The transport shares one signal between calls, on which Node's `fetch` accumulates listeners until it warns. */
function fetchWithOwnSignal(url: string | URL, init?: RequestInit): Promise<Response> {
  return fetch(url, { ...init, signal: init?.signal && AbortSignal.any([init.signal]) });
}

/** Returns the refusal in an HTTP error response, or `undefined` for other errors, such as a proxy's error page. */
function parseHttpRefusal(error: unknown): RefusedError | undefined {
  if (!(error instanceof SdkHttpError)) return undefined;
  try {
    const body = JSON.parse(String(error.data.text));
    return toRefusedError(Refusal.parse(body.jsonrpc ? body.error.data : body.error));
  } catch {
    return undefined;
  }
}

function toRefusedError(refusal: Refusal): RefusedError {
  return new RefusedError(refusal, REFUSAL_STATUS[refusal.code]);
}
