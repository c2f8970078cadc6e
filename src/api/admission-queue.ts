import { isAgent } from "../events/actors.js";
import type { Identity } from "../events/values.js";

/**
 * Admits one agent's request in each iteration of the event loop, with agents taking turns. However many are waiting,
 * a person's request, a runner's report and a commit's acknowledgement then wait for only one.
 */
export class AdmissionQueue {
  /** The agent whose turn is next comes first. */
  private readonly waiting = new Map<string, (() => void)[]>();

  /** Resolves at once for anyone but an agent. */
  async awaitTurn(by: Identity | undefined): Promise<void> {
    if (!by || !isAgent(by)) return;
    if (this.waiting.size === 0) setImmediate(() => this.admitNext());
    await new Promise<void>((resolve) => this.waiting.getOrInsert(by.id, []).push(resolve));
  }

  private admitNext(): void {
    const [id, calls] = this.waiting.entries().next().value as [string, (() => void)[]];
    calls.shift()?.();
    this.waiting.delete(id);
    if (calls.length > 0) this.waiting.set(id, calls);
    if (this.waiting.size > 0) setImmediate(() => this.admitNext());
  }
}
