import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { type AccessConfig, authenticateRequest, checkHostAndOrigin } from "../api/access.js";
import type { App } from "../api/app.js";
import { createResponse } from "../api/response.js";
import { requireNonAgent } from "../decisions/authorization.js";
import type { Event } from "../events/events.js";
import type { Refused } from "../events/refusal.js";
import { isLoopback } from "../identity/loopback.js";
import { SourceStateName } from "../protocol/replies.js";
import type { Vitals } from "./running-cell.js";

const COMMIT_BUCKETS_S = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1];

/** Serves `/healthz`, `/readyz` and `/metrics`. The two probes reveal no cell data, so they skip access checks. */
export function createMonitoringApp(vitals: Vitals, access: AccessConfig): App {
  const app: App = new Hono();
  const collectMetrics = createMetricsCollector(vitals);

  app.get("/healthz", (context) => context.text("ok\n"));
  app.get("/readyz", async (context) => {
    const reason = await vitals.getUnreadyReason();
    return reason ? context.text(`${reason}\n`, 503) : context.text("ready\n");
  });
  app.get("/metrics", async (context) => {
    const refusal = checkHostAndOrigin(context.env.incoming, access) ?? authorizeScraper(context.env, access);
    if (refusal) return createResponse(refusal);
    return context.body(await collectMetrics(), 200, { "content-type": Registry.PROMETHEUS_CONTENT_TYPE });
  });
  return app;
}

/** Metrics contain no source or user names, so direct loopback clients need no token. */
function authorizeScraper({ incoming }: HttpBindings, access: AccessConfig): Refused | undefined {
  if (!access.publicUrl && isLoopback(incoming.socket.remoteAddress ?? "")) return undefined;

  const by = authenticateRequest(incoming, access, "v1");
  return by.ok ? requireNonAgent(by.data) : by;
}

/** Each node counts only its own commits, so that a sum over nodes counts each once. */
function createMetricsCollector(vitals: Vitals): () => Promise<string> {
  const register = new Registry();
  const defineMetric = (name: string, help: string) => ({ name: `holdpoint_${name}`, help, registers: [register] });

  const events = new Counter({
    ...defineMetric("events_total", "Events recorded, by type and code"),
    labelNames: ["type", "code"],
  });
  const commits = new Histogram({
    ...defineMetric("commit_seconds", "From a decision until it is durable"),
    buckets: COMMIT_BUCKETS_S,
  });
  vitals.subscribe((commit) => {
    for (const event of commit) events.inc({ type: event.type, code: getEventCode(event) });
    if (commit[0]) commits.observe(Math.max(0, Date.now() - commit[0].at) / 1000);
  });

  const sources = new Gauge({
    ...defineMetric("sources", "Sources that this node owns, by state"),
    labelNames: ["state"],
  });
  const pending = new Gauge(defineMetric("pending_proposals", "Pending proposals on this node's sources"));
  const mismatched = new Gauge(defineMetric("sources_differing", "Sources whose owner has a different setup"));
  const nodes = new Gauge(defineMetric("nodes", "Nodes that this one knows to be alive, with itself"));
  const ready = new Gauge(defineMetric("ready", "1 when /readyz answers 200"));

  return async () => {
    // The default metrics start a timer, so they are registered at the first scrape.
    if (!register.getSingleMetric("process_cpu_seconds_total")) registerProcessMetrics(register);

    const statuses = await Promise.all(vitals.getOwnedSources().map((service) => service.getStatus()));
    for (const state of SourceStateName.options) {
      sources.set({ state }, statuses.filter((status) => status.state === state).length);
    }
    pending.set(statuses.reduce((sum, status) => sum + status.pending, 0));
    mismatched.set(vitals.countMismatchedSources());
    nodes.set(vitals.countLiveNodes());
    ready.set((await vitals.getUnreadyReason()) ? 0 : 1);
    return await register.metrics();
  };
}

/** prom-client counts CPU time from this call, so the time used since the process started is added. */
function registerProcessMetrics(register: Registry): void {
  const { user, system } = process.cpuUsage();
  collectDefaultMetrics({ register });

  for (const [name, usedMicroseconds] of Object.entries({ cpu_user: user, cpu_system: system, cpu: user + system })) {
    (register.getSingleMetric(`process_${name}_seconds_total`) as Counter).inc(usedMicroseconds / 1e6);
  }
}

function getEventCode(event: Event): string {
  if ("code" in event) return event.code;
  return "refusal" in event ? event.refusal.code : "";
}
