import { Mutex } from "async-mutex";
import { type Answer, refuse } from "../events/refusal.js";
import type { Identity } from "../events/values.js";
import { type Clock, yieldToEventLoop } from "../runner/clock.js";
import { CANCELLED } from "./source-service.js";

export const MAX_WAITS_PER_REQUESTER = 64;

/** Bounds each requester's queries that cannot be answered at once. */
export class CallLimiter {
  private readonly requesters = new Map<string, { callCount: number; mutex: Mutex }>();
  private readonly turns = new Mutex();

  constructor(private readonly clock: Clock) {}

  /** Refuses `call` if the requester has too many in progress. */
  async admitCall<Data>({ id }: Identity, call: (mutex: Mutex) => Promise<Answer<Data>>): Promise<Answer<Data>> {
    const requester = this.requesters.getOrInsertComputed(id, () => ({ callCount: 0, mutex: new Mutex() }));
    if (requester.callCount >= MAX_WAITS_PER_REQUESTER) {
      return refuse("overloaded", `You have ${MAX_WAITS_PER_REQUESTER} calls waiting already, the most allowed.`);
    }

    requester.callCount++;
    try {
      return await call(requester.mutex);
    } finally {
      if (--requester.callCount === 0) this.requesters.delete(id);
    }
  }

  /** Resolves for one caller in each iteration of the event loop. */
  awaitTurn(): Promise<void> {
    return this.turns.runExclusive(() => yieldToEventLoop(this.clock));
  }

  /**
   * For a computation on the thread that serves stops, which must yield to the event loop about once a millisecond.
   * Each requester has only one running, so requesters take turns.
   */
  runInTurn<Data>(by: Identity, signal: AbortSignal | undefined, compute: () => Promise<Answer<Data>>) {
    return this.admitCall(by, (mutex) =>
      mutex.runExclusive(async () => {
        await this.awaitTurn();
        return signal?.aborted ? CANCELLED : compute();
      }),
    );
  }
}
