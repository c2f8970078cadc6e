import { WebSocket } from "ws";
import { z } from "zod";
import { tryParseJson } from "../../src/events/json.js";
import { JOINT_STATE_TYPE, type JointState, JsonJointState } from "./joint-state.js";

const RETRY_DELAY_MS = { min: 100, max: 2000 };
/** A connection that is silent for a whole interval is terminated. */
const PING_INTERVAL_MS = 5000;
const MAX_MESSAGE_BYTES = 1024 * 1024;

const PublishMessage = z.object({ op: z.literal("publish"), topic: z.string(), msg: JsonJointState });

/** Subscribes to one rosbridge topic, and reconnects until closed. It does not keep the process alive. */
export class Subscription {
  connected = false;
  /** Why the last connection failed. */
  failure: string | undefined;

  private socket: WebSocket | undefined;
  private retryDelayMs = RETRY_DELAY_MS.min;
  private closed = false;

  constructor(
    private readonly url: string,
    private readonly topic: string,
    private readonly onMessage: (message: JointState) => void,
  ) {
    this.connect();
  }

  close(): void {
    this.closed = true;
    this.socket?.terminate();
  }

  private connect(): void {
    if (this.closed) return;

    const socket = new WebSocket(this.url, { maxPayload: MAX_MESSAGE_BYTES, handshakeTimeout: PING_INTERVAL_MS });
    this.socket = socket;

    let isAlive = true;
    const pingTimer = setInterval(() => {
      if (!isAlive) return socket.terminate();
      isAlive = false;
      if (this.connected) socket.ping();
    }, PING_INTERVAL_MS).unref();

    socket.on("upgrade", (response) => response.socket.unref());
    socket.on("open", () => {
      Object.assign(this, { connected: true, failure: undefined });
      // The only message that is ever sent.
      socket.send(JSON.stringify({ op: "subscribe", topic: this.topic, type: JOINT_STATE_TYPE }));
    });
    socket.on("pong", () => {
      isAlive = true;
    });
    socket.on("message", (data) => {
      isAlive = true;
      // Other operations, such as `status`, and malformed messages are ignored.
      const published = PublishMessage.safeParse(tryParseJson(String(data))).data;
      if (published) this.retryDelayMs = RETRY_DELAY_MS.min;
      if (published?.topic === this.topic) this.onMessage(published.msg);
    });
    socket.on("error", (error: NodeJS.ErrnoException) => {
      this.failure = error.code ?? error.message;
    });
    socket.on("close", () => {
      clearInterval(pingTimer);
      this.connected = false;
      setTimeout(() => this.connect(), this.retryDelayMs).unref();
      this.retryDelayMs = Math.min(2 * this.retryDelayMs, RETRY_DELAY_MS.max);
    });
  }
}
