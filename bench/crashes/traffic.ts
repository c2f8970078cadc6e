import { setTimeout as delay } from "node:timers/promises";
import { type OperatorClient, RefusedError, UnreachableError } from "../../src/client/operator-client.js";
import { iterateEvents } from "../../src/log/chain.js";
import type { LogReader } from "../../src/log/log.js";
import { SeededRandom } from "../chaos/seeded-random.js";

/** Requests on sources that have a `joint_1`, and a record of every event that a reply has acknowledged. */
export class Traffic {
  /** Keys of the form `SOURCE EVENT_TYPE ID`. */
  readonly acknowledged: string[] = [];
  private readonly random: SeededRandom;

  constructor(
    private readonly sources: string[],
    seed: string,
  ) {
    this.random = new SeededRandom(seed);
  }

  /** Resolves when the server is unreachable or `signal` aborts. */
  async sendRequests(requester: OperatorClient, approver: OperatorClient, signal?: AbortSignal): Promise<void> {
    const sendToSource = async (source: string) => {
      while (!signal?.aborted) {
        try {
          await this.runProposal(source, requester, approver);
        } catch (error) {
          if (error instanceof UnreachableError) return;
          if (!(error instanceof RefusedError)) throw error;
          await delay(5);
        }
      }
    };
    await Promise.all(this.sources.map(sendToSource));
  }

  /** Returns those of `keys` whose event `log` lacks. */
  async findLostEvents(log: LogReader, keys = this.acknowledged): Promise<string[]> {
    const stored = new Set<string>();
    for (const source of this.sources) {
      for await (const { event } of iterateEvents(log, source)) {
        const id = "proposal_id" in event ? event.proposal_id : "stop_id" in event && event.stop_id;
        stored.add(`${source} ${event.type} ${event.type === "proposed" ? event.digest : id}`);
      }
    }
    return keys.filter((key) => !stored.has(key));
  }

  private async runProposal(source: string, requester: OperatorClient, approver: OperatorClient): Promise<void> {
    const acknowledge = (type: string, id: string | undefined) => this.acknowledged.push(`${source} ${type} ${id}`);

    const stop_id = (await approver.status()).sources.find(({ id }) => id === source)?.stop_id;
    if (stop_id) {
      await approver.clear({ source, stop_id });
      acknowledge("stop_cleared", stop_id);
    }

    const move = { command: "set_position_target", target: "joint_1", unit: "rad" } as const;
    const { proposal, digest } = await requester.propose({ source, ...move, value: this.random.nextNumber(-0.4, 0.4) });
    const { proposal_id } = proposal;
    acknowledge("proposed", digest);

    if (this.random.nextBoolean(0.1)) {
      await approver.decline({ proposal_id });
      return void acknowledge("refused", proposal_id);
    }
    await approver.approve({ proposal_id, digest });
    acknowledge("approved", proposal_id);

    if (this.random.nextBoolean(0.2)) {
      const receipt = await approver.stop({ source });
      if (receipt.recorded) acknowledge("stop_latched", receipt.stop_id);
    }
    acknowledge((await approver.apply(proposal_id)).state, proposal_id);
  }
}
