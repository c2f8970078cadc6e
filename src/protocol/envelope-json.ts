/** Each order carries the envelope as JSON text, so that both ends can cache its conversion. */
import { Envelope } from "../events/envelope.js";

const jsonCache = new WeakMap<Envelope, string>();

export function serializeEnvelope(envelope: Envelope): string {
  return jsonCache.getOrInsertComputed(envelope, () => JSON.stringify(envelope));
}

export class EnvelopeParser {
  private cached: { json: string; envelope: Envelope | undefined } | undefined;

  /** Returns undefined unless `json` is a valid envelope. */
  parse(json: string): Envelope | undefined {
    if (json !== this.cached?.json) this.cached = { json, envelope: parseEnvelope(json) };
    return this.cached.envelope;
  }
}

function parseEnvelope(json: string): Envelope | undefined {
  try {
    return Envelope.parse(JSON.parse(json));
  } catch {
    return undefined;
  }
}
