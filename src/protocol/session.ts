import { z } from "zod";
import { Event } from "../events/events.js";
import { Identifier, Identity } from "../events/values.js";
import { Cursor } from "./queries.js";

const Secret = z.string().min(1).max(200);

export const SignInRequest = z
  .strictObject({ token: Secret.optional(), code: Secret.optional().describe("The end of a one-time link.") })
  .refine(({ token, code }) => (token === undefined) !== (code === undefined), "give either `token` or `code`");
export type SignInRequest = z.infer<typeof SignInRequest>;

export const Session = z.strictObject({
  you: Identity,
  org_id: Identifier,
  /** True when a recording is being viewed, and nothing can be changed. */
  read_only: z.boolean(),
});
export type Session = z.infer<typeof Session>;

export const SignInReply = Session.extend({
  /** The cookie's other half, to send as `Holdpoint-Session-Key`. */
  key: z.string(),
});
export type SignInReply = z.infer<typeof SignInReply>;

export const SignOutReply = z.strictObject({ signed_out: z.literal(true) });

export const SignInLink = z.strictObject({ url: z.string(), expires_at: z.number() });
export type SignInLink = z.infer<typeof SignInLink>;

export const StreamQuery = z.strictObject({
  cursor: Cursor.optional().describe(
    "Resume after this position, as `Last-Event-ID` does. By default, start from now.",
  ),
  omit: z.string().max(1000).optional().describe("Types of event to leave out, joined by commas."),
});

/** One message of the event stream. The first has no events, and nor has the heartbeat sent after each idle second. */
export const StreamMessage = z.strictObject({
  /** The server's clock, in epoch milliseconds. */
  now: z.number(),
  events: z.array(Event),
});
export type StreamMessage = z.infer<typeof StreamMessage>;
