import { z } from "zod";
import { SESSION_KEY_HEADER } from "../client/operator-client.js";
import { Refusal } from "../events/refusal.js";
import { HOLDPOINT_VERSION } from "../events/version.js";
import type { Endpoint } from "./endpoint.js";
import { JSON_MEDIA_TYPE } from "./response.js";

type JsonSchema = z.core.JSONSchema.JSONSchema;

/** Builds an OpenAPI 3.1 document from the schemas that the server validates with. */
export function buildOpenApiDocument(endpoints: Endpoint[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const endpoint of endpoints) {
    const path = endpoint.path.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [endpoint.method.toLowerCase()]: buildOperationObject(endpoint) };
  }

  const description = "Together with the session's cookie.";
  return {
    openapi: "3.1.0",
    info: { title: "Holdpoint", version: HOLDPOINT_VERSION, description: "The operator API. Agents use /mcp." },
    security: [{ token: [] }, { session: [] }],
    paths,
    components: {
      schemas: { Error: toJsonSchema(z.strictObject({ error: Refusal })) },
      securitySchemes: {
        token: { type: "http", scheme: "bearer" },
        session: { type: "apiKey", in: "header", name: SESSION_KEY_HEADER, description },
      },
    },
  };
}

function buildOperationObject(endpoint: Endpoint): object {
  const { method, path, name, summary, inputSchema, outputSchema, mediaType = JSON_MEDIA_TYPE } = endpoint;
  const input = inputSchema && toJsonSchema(inputSchema);
  const requestBody = { required: input?.required !== undefined, content: { [JSON_MEDIA_TYPE]: { schema: input } } };
  const successContent = outputSchema ? { schema: toJsonSchema(outputSchema) } : {};
  const errorContent = { schema: { $ref: "#/components/schemas/Error" } };

  return {
    operationId: name,
    summary,
    ...(endpoint.isPublic && { security: [] }),
    ...(input && (method === "GET" ? { parameters: buildParameters(input, path) } : { requestBody })),
    responses: {
      200: { description: "Granted", content: { [mediaType]: successContent } },
      default: { description: "Refused, with a code and the cause", content: { [JSON_MEDIA_TYPE]: errorContent } },
    },
  };
}

function buildParameters({ properties = {}, required = [] }: JsonSchema, path: string): object[] {
  return Object.entries(properties).map(([name, schema]) => {
    const location = path.includes(`:${name}`) ? "path" : "query";
    return { name, in: location, required: required.includes(name), schema };
  });
}

function toJsonSchema(schema: z.ZodType): JsonSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema);
  return rest;
}
