import type { Event } from "../events/events.js";
import { isLoopback } from "../identity/loopback.js";
import { describeCommand } from "../projections/command-text.js";
import { WebhookSender, type WebhookTarget } from "./webhook-delivery.js";

export function parseWebhookTarget(address: string, secret = ""): WebhookTarget {
  const url = URL.parse(address);
  const isSecure = url?.protocol === "https:" || (url?.protocol === "http:" && isLoopback(url.hostname));
  if (!url || !isSecure || url.username || url.password) {
    throw new Error("--webhook must be an https URL (or http on loopback) with no user name or password.");
  }

  const key = Buffer.from(/^whsec_([A-Za-z0-9+/]+={0,2})$/.exec(secret)?.[1] ?? "", "base64");
  if (key.length >= 24) return { url, key };
  throw new Error(
    "--webhook needs HOLDPOINT_WEBHOOK_SECRET: whsec_ and then at least 24 random bytes in base64, " +
      'such as "whsec_$(openssl rand -base64 32)".',
  );
}

/** Posts pending proposals and stops, signed per Standard Webhooks. Delivery never blocks the caller. */
export class WebhookNotifier {
  private readonly sender: WebhookSender;

  constructor(
    target: WebhookTarget,
    private readonly cell: { org_id: string; origin: string },
    onError: (message: string) => void,
  ) {
    this.sender = new WebhookSender(target, onError);
  }

  handleEvents(events: readonly Event[]): void {
    for (const event of events) {
      const notification = this.buildNotification(event);
      if (!notification) continue;

      // A restored or new log uses sequence numbers again, and a receiver discards an id that it has seen.
      const id = `${this.cell.org_id}:${event.source}:${event.seq}:${event.at}`.replaceAll(".", "~");
      const expiresAtMs = event.type === "proposed" ? event.proposal.expires_at * 1000 : Number.POSITIVE_INFINITY;
      // One queue per type, so that stops never wait behind proposals.
      this.sender.enqueue(notification.type, { id, body: JSON.stringify(notification), expiresAtMs });
    }
  }

  close(): void {
    this.sender.close();
  }

  /** Chat clients render `text` as markup, so it contains no user-supplied text. */
  private buildNotification(event: Event) {
    const { org_id, origin } = this.cell;
    const { source, seq, unattended = false } = event;
    const buildWithLink = (type: string, text: string, route: string, detail: object) => {
      const link = `${origin}/#/${route}`;
      const data = { org_id, source, seq, unattended, link, ...detail };
      return { type, timestamp: new Date(event.at).toISOString(), text: `${text} ${link}`, data };
    };

    if (event.type === "proposed") {
      const { proposal_id, requested_by, expires_at } = event.proposal;
      const text = `${requested_by} asks for approval on ${source}: ${describeCommand(event.proposal)}.`;
      return buildWithLink("proposal.waiting", text, `inbox/${proposal_id}`, { proposal_id, requested_by, expires_at });
    }
    if (event.type !== "stop_latched") return undefined;

    const { stop_id, by, code, message } = event;
    const detail = { stop_id, by, code, message };
    return buildWithLink("source.stopped", `${source} was stopped by ${by} (${code}).`, `sources/${source}`, detail);
  }
}
