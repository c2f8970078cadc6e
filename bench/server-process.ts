import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface, type Interface } from "node:readline";
import { Pool } from "undici";
import { TokenFolder } from "../src/identity/token-folder.js";
import { addToken, identityOf } from "../src/identity/tokens.js";
import type { Reply, ReplyKind } from "../src/protocol/replies.js";
import { CLI_PATH, createTempDirectory } from "./files.js";

export const LATEST_REVISION = "2026-07-28";
export const PREVIOUS_REVISION = "2025-11-25";

const children = new Set<ChildProcess>();
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
});

/** A server in another process, and a client light enough that the server is what is measured. */
export class ServerProcess {
  private readonly pool: Pool;

  private constructor(
    readonly child: ChildProcess,
    readonly url: string,
    private readonly data: string,
    /** Its stdout after the ready line. */
    readonly lines: Interface,
  ) {
    this.pool = new Pool(url);
  }

  /** Runs a script that prints `{"url": …}` when it is ready. */
  static async start(args: string[], data = createTempDirectory()): Promise<ServerProcess> {
    const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
    children.add(child);

    const lines = createInterface(child.stdout);
    const [line] = await Promise.race([once(lines, "line"), once(lines, "close")]);
    if (line === undefined) throw new Error(`${args.join(" ")} ended before it was ready`);
    return new ServerProcess(child, JSON.parse(line).url, data, lines);
  }

  static serveCell(
    cell: string,
    { pace = "max", data = createTempDirectory(), printHoldTimes = false } = {},
  ): Promise<ServerProcess> {
    const preload = printHoldTimes ? ["--import", new URL("hold-times.js", import.meta.url).href] : [];
    return ServerProcess.start(
      [...preload, CLI_PATH, "up", cell, "--data", data, "--port", "0", "--pace", pace, "--json"],
      data,
    );
  }

  createToken(id: string): Promise<string> {
    return addToken(new TokenFolder(this.data), identityOf(id));
  }

  /** The text of a reply from `/v1`, which must be a success. A call with no body is a GET. */
  requestText(token: string, route: string, body?: object): Promise<string> {
    return this.request(`/v1/${route}`, token, body);
  }

  async requestJson<Kind extends ReplyKind>(token: string, route: string, body?: object): Promise<Reply<Kind>> {
    return JSON.parse(await this.requestText(token, route, body));
  }

  /** The text of a tool's reply, called as a client of that protocol revision calls it. */
  callTool(token: string, name: string, input: object, revision = LATEST_REVISION): Promise<string> {
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": revision,
      "io.modelcontextprotocol/clientInfo": { name: "bench", version: "1" },
      "io.modelcontextprotocol/clientCapabilities": {},
    };
    const isLatest = revision === LATEST_REVISION;
    const params = { name, arguments: input, ...(isLatest && { _meta }) };
    const headers = {
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": revision,
      ...(isLatest && { "mcp-method": "tools/call", "mcp-name": name }),
    };
    return this.request("/mcp", token, { jsonrpc: "2.0", id: 1, method: "tools/call", params }, headers);
  }

  async close(): Promise<void> {
    await this.pool.close();
    this.child.kill();
    await once(this.child, "exit");
  }

  private async request(path: string, token: string, body?: object, extraHeaders = {}): Promise<string> {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json", ...extraHeaders };
    const reply = await this.pool.request({ path, method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });

    const text = await reply.body.text();
    if (reply.statusCode !== 200) throw new Error(`${path} answered ${reply.statusCode}: ${text}`);
    return text;
  }
}

export function assertIncludes(text: string, expected: string): void {
  if (!text.includes(expected)) throw new Error(`a reply lacks ${expected}: ${text.slice(0, 500)}`);
}
