/**
 * Every subject that Holdpoint uses. Each has one kind of publisher, so that the broker's permissions
 * (deploy/nats/roles.conf) decide who may publish it. A receiver takes the source from the subject, never from the body.
 */
export const SUBJECTS = {
  /** Commits, from a source's owner into the log. */
  events: (source: string) => `holdpoint.events.${encodeSubjectToken(source)}`,
  /** Commits that the log has accepted, from the server to watchers. */
  recorded: (source: string) => `holdpoint.recorded.${encodeSubjectToken(source)}`,
  /** From nodes to a source's runner. */
  orders: (source: string) => `holdpoint.orders.${encodeSubjectToken(source)}`,
  /** From a source's runner to nodes. Nothing ever replies to one: its sender would choose where the reply goes. */
  reports: (source: string) => `holdpoint.reports.${encodeSubjectToken(source)}`,
  /** Requests that one node forwards to another, with the identity that it has authenticated. */
  calls: (node: string) => `holdpoint.calls.${node}`,
  /** Tells every node to reload the tokens. */
  tokens: "holdpoint.tokens",
  /** The reply prefix. Unlike a shared `_INBOX`, only nodes may publish or subscribe under it. */
  inbox: "holdpoint.inbox",
};

/** A dot would split a subject or a key, so it is written as `=`, which no identifier contains. */
export function encodeSubjectToken(id: string): string {
  return id.replaceAll(".", "=");
}

export function decodeSubjectToken(token: string): string {
  return token.replaceAll("=", ".");
}
