import { REPLIES, type ReplyKind } from "../protocol/replies.js";
import { ARGUMENTS } from "../protocol/requests.js";
import type { Endpoint } from "./endpoint.js";
import { createResponse } from "./response.js";

/** The gate allows agents these calls, for MCP, so `/v1` must reject agents itself. */
const TOOL_CALLS: ReplyKind[] = ["sources", "envelope", "observe", "propose"];

const ROUTES: [Endpoint["method"], path: string, gateMethod: ReplyKind, summary: string, Endpoint["inputSchema"]?][] = [
  ["GET", "/v1/status", "status", "Who you are, and the state of every source"],
  ["GET", "/v1/sources", "sources", "The sources", ARGUMENTS.sources],
  ["GET", "/v1/envelope", "envelope", "A source's limits", ARGUMENTS.envelope],
  ["GET", "/v1/observation", "observe", "An observation", ARGUMENTS.observe],
  ["GET", "/v1/pending", "pending", "Waiting proposals, oldest first"],
  ["GET", "/v1/proposals/:proposal_id", "show", "One proposal", ARGUMENTS.show],
  ["POST", "/v1/propose", "propose", "Propose a move", ARGUMENTS.propose],
  ["POST", "/v1/approve", "approve", "Approve a proposal, which runs it", ARGUMENTS.approve],
  ["POST", "/v1/decline", "decline", "Decline a proposal", ARGUMENTS.decline],
  ["POST", "/v1/apply", "apply", "Wait for an approved proposal's result", ARGUMENTS.show],
  ["POST", "/v1/stop", "stop", "Stop one source, or all", ARGUMENTS.stop],
  ["POST", "/v1/clear-stop", "clear", "Clear a stop", ARGUMENTS.clear],
  ["POST", "/v1/reset", "reset", "Start a new episode", ARGUMENTS.reset],
  ["POST", "/v1/disturb", "disturb", "Push or load the real machine", ARGUMENTS.disturb],
  ["POST", "/v1/recover", "recover", "Propose a move back into the envelope", ARGUMENTS.recover],
  ["POST", "/v1/change-tool", "change_tool", "Fit a new tool", ARGUMENTS.change_tool],
];

export const GATE_ENDPOINTS = ROUTES.map(
  ([method, path, name, summary, inputSchema]): Endpoint => ({
    method,
    path,
    name,
    summary,
    inputSchema,
    outputSchema: REPLIES[name],
    forwardsAgents: !TOOL_CALLS.includes(name),
    serve: async ({ gate, request }, input, by) => createResponse(await gate[name](by, input, request.signal)),
  }),
);
