import { succeed } from "../events/refusal.js";
import type { Endpoint } from "./endpoint.js";
import { EVENT_STREAM_ENDPOINT } from "./event-stream.js";
import { GATE_ENDPOINTS } from "./gate-endpoints.js";
import { buildOpenApiDocument } from "./openapi.js";
import { QUERY_ENDPOINTS } from "./query-endpoints.js";
import { createResponse } from "./response.js";
import { SESSION_ENDPOINTS } from "./session-endpoints.js";

let openApiDocument: object | undefined;

export const ENDPOINTS: Endpoint[] = [
  ...GATE_ENDPOINTS,
  ...SESSION_ENDPOINTS,
  EVENT_STREAM_ENDPOINT,
  ...QUERY_ENDPOINTS,
  {
    method: "GET",
    path: "/v1/openapi.json",
    name: "openapi",
    summary: "This document",
    isPublic: true,
    async serve() {
      openApiDocument ??= buildOpenApiDocument(ENDPOINTS);
      return createResponse(succeed(openApiDocument));
    },
  },
];
