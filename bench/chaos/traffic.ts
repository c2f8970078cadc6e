import { setTimeout as delay } from "node:timers/promises";
import { OperatorClient, RefusedError } from "../../src/client/operator-client.js";
import { succeed } from "../../src/events/refusal.js";
import type { Call } from "../../src/fuzz/checker/reply-checker.js";
import { identityOf } from "../../src/identity/tokens.js";
import { buildMoveArgs, type OPERATOR_IDS } from "../nats/cell.js";
import type { SeededRandom } from "./seeded-random.js";

type OperatorId = (typeof OPERATOR_IDS)[number];

/** After this a caller continues without its answer, which is still recorded if it arrives. */
const CALL_TIMEOUT_MS = 2500;

/** Proposes, approves, stops and clears on one source without pause, through any node, and records every answer. */
export class Traffic {
  readonly calls: Call[] = [];
  /** Moves that were seen to end, and those of them that were verified. */
  ended = 0;
  verified = 0;
  private loop: Promise<void> | undefined;
  private isRunning = true;

  constructor(
    readonly source: string,
    private readonly urls: string[],
    private readonly tokens: Record<OperatorId, string>,
    private readonly random: SeededRandom,
  ) {}

  start(): void {
    this.loop = (async () => {
      for (let index = 0; this.isRunning; index++) await this.runIteration(index);
    })();
  }

  async stop(): Promise<void> {
    this.isRunning = false;
    await this.loop;
  }

  private async runIteration(index: number): Promise<void> {
    const { source, random } = this;
    const args = {
      ...buildMoveArgs(source, Number(random.nextNumber(-0.4, 0.4).toFixed(3))),
      idempotency_key: `move-${index}`,
    };
    const propose = () => this.sendRequest("person:proposer", "propose", args, (client) => client.propose(args));

    const reply = (await propose()) ?? (await propose());
    if (!reply?.proposal || !reply.digest) {
      await delay(150);
      return void (await this.sendRequest("person:approver", "clear", {}, (client) => client.clear({ source })));
    }
    // One that nobody approves, and that must therefore never move.
    if (random.nextBoolean(0.1)) return;

    const { proposal_id } = reply.proposal;
    const approval = { proposal_id, digest: reply.digest };
    const approve = () =>
      this.sendRequest("person:approver", "approve", approval, (client) => client.approve(approval));
    await Promise.all(random.nextBoolean(0.3) ? [approve(), approve()] : [approve()]);

    if (random.nextBoolean(0.1))
      await this.sendRequest("person:approver", "stop", {}, (client) => client.stop({ source }));
    const result = await this.sendRequest("person:approver", "apply", { proposal_id }, (client) =>
      client.apply(proposal_id),
    );
    if (result) this.ended++;
    if (result?.state === "verified") this.verified++;
  }

  /** Resolves to undefined on a refusal or a timeout. */
  private sendRequest<Data>(
    id: OperatorId,
    kind: string,
    input: unknown,
    call: (client: OperatorClient) => Promise<Data>,
  ) {
    const recordAnswer = (answer: Call["answer"]) =>
      this.calls.push({ source: this.source, by: identityOf(id), kind, input, answer });

    const answered = call(new OperatorClient({ url: this.random.pickItem(this.urls), token: this.tokens[id] })).then(
      (data) => {
        recordAnswer(succeed(data));
        return data;
      },
      (error) => void (error instanceof RefusedError && recordAnswer({ ok: false, error: error.refusal })),
    );
    return Promise.race([answered, delay(CALL_TIMEOUT_MS, undefined, { ref: false })]);
  }
}
