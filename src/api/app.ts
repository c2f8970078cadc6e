import type { HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import type { Logger } from "pino";
import type { Gate } from "../bridge/gate.js";
import { requireNonAgent } from "../decisions/authorization.js";
import { type Answer, type Refused, refuse, succeed } from "../events/refusal.js";
import type { Identity } from "../events/values.js";
import type { McpHandler } from "../mcp/http.js";
import type { QueryService } from "../queries/query-service.js";
import { type AccessConfig, authenticateRequest, checkHostAndOrigin } from "./access.js";
import { AdmissionQueue } from "./admission-queue.js";
import { serveConsoleAsset } from "./console-assets.js";
import type { Endpoint } from "./endpoint.js";
import { ENDPOINTS } from "./endpoints.js";
import { readJsonBody } from "./request-body.js";
import { createJsonRpcErrorResponse, createResponse } from "./response.js";

export type App = Hono<{ Bindings: HttpBindings }>;
type HttpContext = Context<{ Bindings: HttpBindings }>;

export interface AppOptions {
  gate: Gate;
  mcp: McpHandler;
  access: AccessConfig;
  queries: QueryService;
  /** Routes that do their own host checks and authentication. */
  monitoring?: App;
  logger: Logger;
}

/** Serves `/mcp`, `/v1` and the console. It authenticates requests; the gate decides them. */
export function createApp({ gate, mcp, access, queries, monitoring, logger }: AppOptions): App {
  const app: App = new Hono();
  const admission = new AdmissionQueue();

  /** These requests reach no source, so the process log is their only record. */
  const rejectRequest = (
    { req }: HttpContext,
    refusal: Refused,
    by?: Identity,
    respond: (refusal: Refused) => Response = createResponse,
  ) => {
    logger.warn({ code: refusal.error.code, by: by?.id, path: req.path.slice(0, 100) }, "request rejected");
    return respond(refusal);
  };

  if (monitoring) app.route("/", monitoring);

  app.use(async (context, next) => {
    const refusal = checkHostAndOrigin(context.env.incoming, access);
    return refusal ? rejectRequest(context, refusal) : next();
  });

  app.all("/mcp", async (context) => {
    const by = authenticateRequest(context.env.incoming, access, "mcp");
    if (!by.ok) return rejectRequest(context, by);
    await admission.awaitTurn(by.data);

    const body = await readJsonBody(context.env.incoming);
    if (!body.ok) return rejectRequest(context, body, by.data, createJsonRpcErrorResponse);
    if (body.data !== undefined || context.req.method !== "POST")
      return mcp(context.req.raw, by.data, body.data ?? null);
    return rejectRequest(context, refuse("bad_arguments", "The body is empty."), by.data, createJsonRpcErrorResponse);
  });

  for (const endpoint of ENDPOINTS) {
    app.on(endpoint.method, endpoint.path, async (context) => {
      const by = endpoint.isPublic ? succeed(undefined) : authenticateRequest(context.env.incoming, access, "v1");
      if (!by.ok) return rejectRequest(context, by);
      await admission.awaitTurn(by.data);

      const refusal = by.data && !endpoint.forwardsAgents ? requireNonAgent(by.data) : undefined;
      const input = refusal ?? (await readInput(endpoint, context));
      if (!input.ok) return rejectRequest(context, input, by.data);

      const endpointContext = { gate, queries, access, request: context.req.raw, ...context.env };
      const result = await endpoint.serve(endpointContext, input.data, by.data as Identity);
      return "error" in result ? rejectRequest(context, result, by.data) : result;
    });
  }

  app.get("/", () => serveConsoleAsset("index.html"));
  app.get("/assets/:name{[\\w-]+\\.\\w+}", ({ req }) => serveConsoleAsset(req.param("name")));

  app.notFound(({ req }) => createResponse(refuse("not_found", `There is no ${req.method} route at this path.`)));
  app.onError((error) => {
    logger.error({ err: error }, "request failed");
    return createResponse(refuse("internal", "Internal error. See Holdpoint's process log for the cause."));
  });
  return app;
}

async function readInput({ method }: Endpoint, { req, env }: HttpContext): Promise<Answer<unknown>> {
  if (method === "GET") return succeed({ ...req.query(), ...req.param() });

  const body = await readJsonBody(env.incoming);
  return body.ok && body.data === undefined ? succeed({}) : body;
}
