import { requireNonAgent } from "../decisions/authorization.js";
import { parseProposalId } from "../events/ids.js";
import { type Answer, type Refused, refuse, succeed } from "../events/refusal.js";
import type { Request } from "../events/requests.js";
import { CAPABILITIES, type Capability } from "../events/setup.js";
import { type Identity, ProposalId } from "../events/values.js";
import { convertLogErrorToRefusal } from "../log/log.js";
import type { Reply, ReplyKind } from "../protocol/replies.js";
import type { Arguments, RequestKind } from "../protocol/requests.js";
import { formatExcerpt, parseArguments } from "../protocol/validation.js";
import { redactAnswer } from "./redaction.js";
import type { MutationKind, SourceService } from "./source-service.js";

type AsyncReply<Kind extends ReplyKind> = Promise<Answer<Reply<Kind>>>;

/**
 * The entry point for all transports: parses arguments and routes each request to its source. A call whose `signal` is
 * aborted before it is decided resolves with the refusal `cancelled`.
 */
export class Gate {
  readonly maxCapability: Capability;

  constructor(
    readonly org: string,
    private readonly services: readonly SourceService[],
    private readonly onUnroutedRefusal: (by: Identity, kind: string, refusal: Refused) => void = () => {},
  ) {
    const levels = services.map(({ setup }) => setup.policy.capability);
    this.maxCapability = CAPABILITIES.findLast((level) => levels.includes(level)) ?? "observe";
    // Compiles the two large schemas before any machine moves, since that blocks this thread.
    parseArguments("propose", { steps: [{}] });
  }

  async sources(by: Identity, input: unknown = {}): AsyncReply<"sources"> {
    const args = parseArguments("sources", input);
    if (!args.ok) return this.logUnroutedRefusal(by, "sources", args);

    const statuses = await Promise.all(this.services.map((service) => service.getStatus()));
    const sources = statuses.map(({ id, adapter, model_id, origin, capability, state, unattended }) => {
      return { id, adapter, model_id, origin, capability, state, unattended };
    });
    const simulated = sources.every(({ origin }) => origin === undefined);
    return succeed({ org_id: this.org, simulated, max_capability: this.maxCapability, sources });
  }

  envelope(by: Identity, input: unknown = {}): AsyncReply<"envelope"> {
    return this.runQuery("envelope", by, input, async (service) => succeed(service.setup.envelope));
  }

  observe(by: Identity, input: unknown = {}, signal?: AbortSignal): AsyncReply<"observe"> {
    return this.runQuery("observe", by, input, (service, args) => service.observe(by, args, signal));
  }

  async status(by: Identity): AsyncReply<"status"> {
    const forbidden = this.refuseAgent(by, "status");
    if (forbidden) return forbidden;

    const sources = await Promise.all(this.services.map((service) => service.getStatus()));
    return succeed({ org_id: this.org, you: by, sources });
  }

  /** Oldest first. Unreachable sources are omitted. */
  async pending(by: Identity): AsyncReply<"pending"> {
    const forbidden = this.refuseAgent(by, "pending");
    if (forbidden) return forbidden;

    const answers = await Promise.all(this.services.map((service) => service.listPending()));
    const pending = answers.flatMap((answer) => (answer.ok ? answer.data : []));
    return succeed({ pending: pending.sort((a, b) => a.created_at - b.created_at) });
  }

  async show(by: Identity, input: unknown): AsyncReply<"show"> {
    return (
      this.refuseAgent(by, "show") ??
      this.runQuery("show", by, input, (service, { proposal_id }) => service.getProposal(proposal_id))
    );
  }

  /** Waits for an approved proposal's result. The approval, not this call, starts the motion. */
  async apply(by: Identity, input: unknown, signal?: AbortSignal): AsyncReply<"apply"> {
    return (
      this.refuseAgent(by, "apply") ??
      this.runQuery("show", by, input, (service, { proposal_id }) => service.awaitResult(by, proposal_id, signal))
    );
  }

  propose(by: Identity, input: unknown, signal?: AbortSignal): AsyncReply<"propose"> {
    return this.submitRequest("propose", by, input, signal);
  }

  /** An operator's proposal of a slow move back into the envelope. */
  async recover(by: Identity, input: unknown = {}, signal?: AbortSignal): AsyncReply<"recover"> {
    const args = parseArguments("recover", input);
    if (!args.ok) return this.recordMalformed("recover", by, input, args);
    return this.propose(by, { ...args.data, command: "recover" }, signal);
  }

  approve(by: Identity, input: unknown): AsyncReply<"approve"> {
    return this.submitRequest("approve", by, input);
  }

  decline(by: Identity, input: unknown): AsyncReply<"decline"> {
    return this.submitRequest("decline", by, input);
  }

  clear(by: Identity, input: unknown = {}): AsyncReply<"clear"> {
    return this.submitRequest("clear", by, input);
  }

  reset(by: Identity, input: unknown = {}): AsyncReply<"reset"> {
    return this.submitRequest("reset", by, input);
  }

  change_tool(by: Identity, input: unknown = {}): AsyncReply<"change_tool"> {
    return this.submitRequest("change_tool", by, input);
  }

  disturb(by: Identity, input: unknown): AsyncReply<"disturb"> {
    return this.submitRequest("disturb", by, input);
  }

  /** Sends the stop to every runner synchronously. */
  async stop(by: Identity, input: unknown = {}): AsyncReply<"stop"> {
    const args = parseArguments("stop", input);
    if (!args.ok) return this.recordMalformed("stop", by, input, args);

    const { source, reason } = args.data;
    const targets = this.services.filter(({ id }) => id === (source ?? id));
    if (targets.length === 0) return this.logUnroutedRefusal(by, "stop", this.findSource({ source }) as Refused);

    const answers = await Promise.all(targets.map((target) => target.stop(by, reason)));
    const stops = answers.flatMap((answer) => (answer.ok ? [answer.data] : []));
    if (stops.length === 0) return redactAnswer<never>(by, answers[0] as Refused);

    const isComplete = stops.length === answers.length;
    const held = isComplete && stops.every((stop) => stop.held);
    const recorded = isComplete && stops.every((stop) => stop.recorded);
    const stop_id = stops.length === 1 ? stops[0]?.stop_id : undefined;
    return succeed({ stopped: true, held, recorded, stop_id, stops });
  }

  /** Writes a refusal that no source records to the process log, and returns it. */
  logUnroutedRefusal(by: Identity, kind: string, refusal: Refused): Refused {
    this.onUnroutedRefusal(by, kind, refusal);
    return refusal;
  }

  private async runQuery<Kind extends RequestKind, Data>(
    kind: Kind,
    by: Identity,
    input: unknown,
    query: (service: SourceService, args: Arguments<Kind>) => Promise<Answer<Data>>,
  ): Promise<Answer<Data>> {
    const args = parseArguments(kind, input);
    if (!args.ok) return this.logUnroutedRefusal(by, kind, args);

    const service = this.findSource(args.data);
    if (!service.ok) return this.logUnroutedRefusal(by, kind, service);
    return redactAnswer(by, await query(service.data, args.data).catch(convertLogErrorToRefusal));
  }

  private async submitRequest<Kind extends MutationKind>(
    kind: Kind,
    by: Identity,
    input: unknown,
    signal?: AbortSignal,
  ): AsyncReply<Kind> {
    const args = parseArguments(kind, input);
    if (!args.ok) return this.recordMalformed(kind, by, input, args);

    const service = this.findSource(args.data);
    if (!service.ok) return this.logUnroutedRefusal(by, kind, service);

    const answer = await service.data.submit(by, { kind, arguments: args.data } as Request, signal);
    return redactAnswer(by, answer as Answer<Reply<Kind>>);
  }

  private async recordMalformed(intended: string, by: Identity, input: unknown, refusal: Refused): Promise<Refused> {
    const service = this.findSource(typeof input === "object" && input !== null ? input : {});
    if (!service.ok) return this.logUnroutedRefusal(by, intended, refusal);

    const { code, message } = refusal.error;
    await service.data.submit(by, { kind: "malformed", intended, text: formatExcerpt(input, 500), code, message });
    return refusal;
  }

  private findSource({ source, proposal_id }: { source?: unknown; proposal_id?: unknown }): Answer<SourceService> {
    const { services } = this;
    const listSources = () => `Sources: ${services.map(({ id }) => id).join(", ")}.`;

    if (source !== undefined && source !== null) {
      const service = services.find(({ id }) => id === source);
      if (service) return succeed(service);
      return refuse("not_found", `There is no source ${formatExcerpt(source)}. ${listSources()}`);
    }

    const id = proposal_id === undefined ? undefined : ProposalId.safeParse(proposal_id).data;
    if (id !== undefined) {
      const service = services.find(({ setup }) => setup.source_number === parseProposalId(id).sourceNumber);
      return service ? succeed(service) : refuse("not_found", `There is no proposal ${id}.`);
    }

    if (services.length === 1) return succeed(services[0] as SourceService);
    return refuse("bad_arguments", `\`source\` is required. ${listSources()}`);
  }

  private refuseAgent(by: Identity, kind: string): Refused | undefined {
    const forbidden = requireNonAgent(by);
    return forbidden && this.logUnroutedRefusal(by, kind, forbidden);
  }
}
