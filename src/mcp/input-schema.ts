import type { Tool } from "@modelcontextprotocol/server";
import { z } from "zod";

interface JsonSchema {
  type?: string | string[];
  enum?: unknown[];
  description?: string;
  items?: JsonSchema;
  properties?: Record<string, JsonSchema>;
  required?: string[];
}

/** Builds a tool's JSON Schema. Each description appears once, since the keys of a step repeat the top-level ones. */
export function buildInputSchema(schema: z.ZodType): Tool["inputSchema"] {
  const { $schema: _, ...root } = JSON.parse(JSON.stringify(z.toJSONSchema(schema, { io: "output" })));
  const descriptions = new Set<string | undefined>();

  // Breadth first, so that the outermost use keeps the description.
  const queue: JsonSchema[] = [root];
  for (const node of queue) {
    if (descriptions.has(node.description)) delete node.description;
    descriptions.add(node.description);

    if (node.items) queue.push(node.items);
    for (const [key, property] of Object.entries(node.properties ?? {})) {
      if (!node.required?.includes(key)) allowNull(property);
      queue.push(property);
    }
  }
  return root;
}

/** A client in OpenAI's strict mode makes every key required, so null is its only way to omit one. */
function allowNull(schema: JsonSchema): void {
  schema.type = [schema.type as string, "null"];
  schema.enum?.push(null);
}
