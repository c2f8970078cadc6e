import type { Logger } from "pino";
import { type parseWebhookTarget, WebhookNotifier } from "../api/webhook.js";
import { runDemoAgent } from "./demo-agent.js";
import type { RunningCell } from "./running-cell.js";

interface BackgroundTaskOptions {
  /** The server's URL, for the links in webhook messages. */
  origin: string;
  logger: Logger;
  webhook?: ReturnType<typeof parseWebhookTarget>;
  demoAgent?: boolean;
}

/** Starts the webhook notifier and the demo agent, if `options` enables them. Disposal stops both. */
export function startBackgroundTasks({ gate, vitals }: RunningCell, options: BackgroundTaskOptions): Disposable {
  const { origin, logger, webhook, demoAgent } = options;
  const tasks = new DisposableStack();

  if (webhook) {
    const notifier = new WebhookNotifier(webhook, { org_id: gate.org, origin }, (message) => logger.warn(message));
    tasks.defer(() => notifier.close());
    // Local commits only, so that a cluster sends each notification once.
    tasks.defer(vitals.subscribe((events) => notifier.handleEvents(events)));
  }

  if (demoAgent) {
    const { signal } = tasks.adopt(new AbortController(), (controller) => controller.abort());
    runDemoAgent(gate, signal).catch((error) => {
      if (!signal.aborted) logger.error({ err: error }, "the demo agent failed");
    });
  }
  return tasks;
}
