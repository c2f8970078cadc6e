import type { Msg, NatsConnection } from "@nats-io/transport-node";
import { z } from "zod";
import { tryParseJson } from "../events/json.js";
import { MessageAssembler, subscribeJson } from "./messages.js";
import { Outbox } from "./outbox.js";
import { SUBJECTS } from "./subjects.js";

const HEARTBEAT_MS = 500;
/** Heartbeats without a message from the other node, after which a request is unanswered or abandoned. */
const MAX_MISSED_HEARTBEATS = { caller: 3, callee: 10 };

/** A request or its reply. */
const RpcMessage = z.strictObject({ body: z.unknown() });
/**
 * A caller's heartbeat for the request with the reply subject `id`. It has no reply subject itself, or the server's
 * "no responders" status would mark a delivered request as safe to retry.
 */
const CallerHeartbeat = z.strictObject({ id: z.string(), cancelled: z.boolean() });

export type RpcResult = { reply: unknown } | "undelivered" | "unanswered";

interface OutgoingRequest {
  node: string;
  signal: AbortSignal | undefined;
  missedHeartbeats: number;
  resolve(result: RpcResult): void;
}

/**
 * Requests between nodes. Unlike a plain NATS request, one may take minutes and can be cancelled,
 * so both nodes send heartbeats while it is in progress.
 */
export class RpcEndpoint {
  private readonly outgoing = new Map<string, OutgoingRequest>();
  private readonly incoming = new Map<string, { controller: AbortController; missedHeartbeats: number }>();
  private readonly assembler = new MessageAssembler();
  private readonly outbox: Outbox;
  private readonly inbox: string;
  private readonly resources = new DisposableStack();
  private requestCount = 0;

  constructor(
    connection: NatsConnection,
    node: string,
    /** Must not reject. `signal` aborts when the caller cancels the request or stops sending heartbeats. */
    private readonly handleRequest: (request: unknown, signal: AbortSignal) => Promise<unknown>,
    onError: (message: string) => void,
  ) {
    this.outbox = new Outbox(connection, onError);
    this.inbox = `${SUBJECTS.inbox}.${node}`;
    const replies = connection.subscribe(`${this.inbox}.*`, {
      callback: (error, message) => {
        if (!error) this.handleReply(message);
      },
    });
    this.resources.defer(() => replies.unsubscribe());
    this.resources.use(setInterval(() => this.handleHeartbeat(), HEARTBEAT_MS));
    this.resources.defer(
      subscribeJson(connection, SUBJECTS.calls(node), (message, { reply }) => {
        if (reply?.startsWith(`${SUBJECTS.inbox}.`)) void this.handleCall(message, reply);
        else this.handleCallerHeartbeat(message);
      }),
    );
  }

  /** After `signal` aborts it still resolves with the callee's reply, since the request may have taken effect. */
  async request(node: string, body: unknown, signal?: AbortSignal): Promise<RpcResult> {
    const reply = `${this.inbox}.${++this.requestCount}`;
    if (signal?.aborted || !this.outbox.sendImmediately(SUBJECTS.calls(node), { body }, reply)) return "undelivered";

    const { promise, resolve } = Promise.withResolvers<RpcResult>();
    const request = { node, signal, missedHeartbeats: 0, resolve };
    this.outgoing.set(reply, request);

    const sendCancel = () => this.sendCallerHeartbeat(reply, request);
    signal?.addEventListener("abort", sendCancel);
    return await promise.finally(() => signal?.removeEventListener("abort", sendCancel));
  }

  close(): void {
    this.resources.dispose();
    for (const reply of this.outgoing.keys()) this.settleRequest(reply, "unanswered");
  }

  private async handleCall(raw: unknown, reply: string): Promise<void> {
    const controller = new AbortController();
    this.incoming.set(reply, { controller, missedHeartbeats: 0 });
    const body = await this.handleRequest(RpcMessage.safeParse(raw).data?.body, controller.signal);
    this.incoming.delete(reply);
    this.outbox.sendImmediately(reply, { body });
  }

  private handleCallerHeartbeat(raw: unknown): void {
    const heartbeat = CallerHeartbeat.safeParse(raw).data;
    const request = heartbeat && this.incoming.get(heartbeat.id);
    if (!request) return;

    request.missedHeartbeats = 0;
    if (heartbeat.cancelled) request.controller.abort();
  }

  private handleReply(part: Msg): void {
    const request = this.outgoing.get(part.subject);
    if (!request) return;
    if (part.headers?.code === 503) return void this.settleRequest(part.subject, "undelivered");

    request.missedHeartbeats = 0;
    const json = this.assembler.addPart(part);
    const message = json === undefined ? undefined : RpcMessage.safeParse(tryParseJson(json)).data;
    if (message) this.settleRequest(part.subject, { reply: message.body });
  }

  /** Timeouts are counted in heartbeats, so a stall of this process does not expire requests. */
  private handleHeartbeat(): void {
    for (const [reply, request] of this.incoming) {
      if (++request.missedHeartbeats > MAX_MISSED_HEARTBEATS.callee) request.controller.abort();
      this.outbox.sendImmediately(reply, "heartbeat");
    }
    for (const [reply, request] of this.outgoing) {
      if (++request.missedHeartbeats > MAX_MISSED_HEARTBEATS.caller) this.settleRequest(reply, "unanswered");
      else this.sendCallerHeartbeat(reply, request);
    }
  }

  private sendCallerHeartbeat(reply: string, { node, signal }: OutgoingRequest): void {
    this.outbox.sendImmediately(SUBJECTS.calls(node), { id: reply, cancelled: signal?.aborted === true });
  }

  private settleRequest(reply: string, result: RpcResult): void {
    this.outgoing.get(reply)?.resolve(result);
    this.outgoing.delete(reply);
  }
}
