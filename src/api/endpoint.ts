import type { IncomingMessage, ServerResponse } from "node:http";
import type { z } from "zod";
import type { Gate } from "../bridge/gate.js";
import { omitOptionalNulls } from "../events/coercion.js";
import { type Answer, type Refused, refuse, succeed } from "../events/refusal.js";
import type { Identity } from "../events/values.js";
import { formatIssues, parseWithSchema } from "../protocol/validation.js";
import type { QueryService } from "../queries/query-service.js";
import type { AccessConfig } from "./access.js";

export interface EndpointContext {
  gate: Gate;
  queries: QueryService;
  access: AccessConfig;
  incoming: IncomingMessage;
  outgoing: ServerResponse;
  /** Its `signal` aborts when the client disconnects. */
  request: Request;
}

type EndpointResult = Promise<Response | Refused>;

/** A `/v1` route and its OpenAPI description. A public endpoint needs no authentication. */
export type Endpoint = {
  method: "GET" | "POST" | "DELETE";
  path: string;
  name: string;
  summary: string;
  /** The schema of the body, or of the query and path parameters. */
  inputSchema?: z.ZodType;
  outputSchema?: z.ZodType;
  /** Defaults to JSON. */
  mediaType?: string;
  /** True if the gate refuses and records an agent's request. Otherwise agents are rejected before `serve`. */
  forwardsAgents?: boolean;
} & (
  | { isPublic: true; serve(context: EndpointContext, input: unknown): EndpointResult }
  | { isPublic?: undefined; serve(context: EndpointContext, input: unknown, by: Identity): EndpointResult }
);

export function parseInput<Schema extends z.ZodObject>(schema: Schema, input: unknown): Answer<z.infer<Schema>> {
  const result = parseWithSchema(schema, omitOptionalNulls(schema, input));
  return "value" in result ? succeed(result.value) : refuse("bad_arguments", `${formatIssues(result.issues, 5)}.`);
}
