import { EventSourceParserStream } from "eventsource-parser/stream";
import type { EventType } from "../events/events.js";
import type { Refusal } from "../events/refusal.js";
import type { Query, QueryResult } from "../protocol/queries.js";
import type { ProposalStatus, Reply } from "../protocol/replies.js";
import type { Session, SignInLink, SignInReply, SignInRequest, StreamMessage } from "../protocol/session.js";
import type { Input, Propose } from "./arguments.js";

export const DEFAULT_PORT = 7470;
export const DEFAULT_URL = `http://127.0.0.1:${DEFAULT_PORT}`;
export const SESSION_KEY_HEADER = "holdpoint-session-key";
/** A responsive server answers a stop within about 1 s, whatever the outcome. */
const STOP_TIMEOUT_MS = 5000;

export interface ClientOptions {
  url?: string | undefined;
  token?: string | undefined;
  /** The `key` that `signIn` returned. Browsers use it instead of `token`. */
  sessionKey?: string | undefined;
  /** Replaces `fetch` for requests with a JSON response. */
  fetchJson?: FetchFunction<JsonResponse>;
}

export type JsonResponse = Pick<Response, "ok" | "status" | "json">;
export type FetchFunction<Reply> = (url: URL, init: RequestOptions) => Promise<Reply>;

export interface StreamOptions {
  /** Resumes after this position. By default the stream starts at the end of the log. */
  cursor?: string | undefined;
  omit?: EventType[];
  signal?: AbortSignal;
}

export interface RequestOptions {
  headers?: Record<string, string>;
  method: string;
  body?: string;
  signal?: AbortSignal | undefined;
}

/** The server refused the request. */
export class RefusedError extends Error {
  override name = "RefusedError";
  readonly code: Refusal["code"];

  constructor(
    readonly refusal: Refusal,
    readonly status: number,
  ) {
    super(refusal.message);
    this.code = refusal.code;
  }
}

/** No response was received. The request may or may not have taken effect. */
export class UnreachableError extends Error {
  override name = "UnreachableError";

  constructor(url = DEFAULT_URL, cause: Error) {
    super(`No Holdpoint answered at ${url} (${((cause.cause ?? cause) as Error).message}).`, { cause });
  }
}

/** Client for `/v1`. It needs only `fetch`, so it runs in Node and in browsers. */
export class OperatorClient {
  constructor(private readonly options: ClientOptions = {}) {}

  status = () => this.get<Reply<"status">>("status");
  sources = () => this.get<Reply<"sources">>("sources");
  envelope = (query: Input<"envelope"> = {}) => this.get<Reply<"envelope">>("envelope", query);
  observe = (query: Input<"observe"> = {}) => this.get<Reply<"observe">>("observation", query);
  pending = () => this.get<Reply<"pending">>("pending");
  show = (proposal_id: string) => this.get<Reply<"show">>(`proposals/${encodeURIComponent(proposal_id)}`);

  propose = ((body: object) => this.post("propose", body)) as Propose;
  approve = (body: Input<"approve">) => this.post<Reply<"approve">>("approve", body);
  decline = (body: Input<"decline">) => this.post<Reply<"decline">>("decline", body);
  /** Waits for an approved proposal's result. */
  apply = (proposal_id: string): Promise<Reply<"apply">> =>
    this.post<Reply<"apply">>("apply", { proposal_id }).catch((error) =>
      error instanceof RefusedError && error.code === "timeout" ? this.apply(proposal_id) : Promise.reject(error),
    );
  /** Resolves when the proposal reaches any terminal state. */
  ended = (proposal_id: string): Promise<ProposalStatus> => waitForProposalEnd(this, proposal_id);
  stop = (body: Input<"stop"> = {}) => this.post<Reply<"stop">>("stop", body, AbortSignal.timeout(STOP_TIMEOUT_MS));
  clear = (body: Input<"clear"> = {}) => this.post<Reply<"clear">>("clear-stop", body);
  reset = (body: Input<"reset"> = {}) => this.post<Reply<"reset">>("reset", body);
  disturb = (body: Input<"disturb">) => this.post<Reply<"disturb">>("disturb", body);
  recover = (body: Input<"recover"> = {}) => this.post<Reply<"recover">>("recover", body);
  changeTool = (body: Input<"change_tool"> = {}) => this.post<Reply<"change_tool">>("change-tool", body);

  session = () => this.get<Session>("session");
  signIn = (body: SignInRequest) => this.post<SignInReply>("session", body);
  signOut = () => this.requestJson<{ signed_out: true }>("session", { method: "DELETE" });
  signInLink = () => this.post<SignInLink>("sign-in-links", {});

  history = (query: Query<"history"> = {}, signal?: AbortSignal) =>
    this.get<QueryResult<"history">>("history", query, signal);
  live = (source: string, signal?: AbortSignal) =>
    this.get<QueryResult<"live">>(`sources/${encodeURIComponent(source)}/live`, {}, signal);
  trend = (source: string, signal?: AbortSignal) =>
    this.get<QueryResult<"trend">>(`sources/${encodeURIComponent(source)}/trend`, {}, signal);
  geometry = (model_sha256: string) =>
    this.get<QueryResult<"geometry">>(`models/${encodeURIComponent(model_sha256)}/geometry`);
  trace = (proposal_id: string, signal?: AbortSignal) =>
    this.get<QueryResult<"trace">>(`proposals/${encodeURIComponent(proposal_id)}/trace`, {}, signal);

  refusalTrace = (source: string, seq: number, signal?: AbortSignal) =>
    this.get<QueryResult<"refusal">>(`sources/${encodeURIComponent(source)}/refusals/${seq}/trace`, {}, signal);

  /** Downloads the bundle that `holdpoint replay` reads. */
  bundle = async (proposal_id: string): Promise<Blob> => {
    const route = `proposals/${encodeURIComponent(proposal_id)}/bundle`;
    const response = await this.sendRequest(route, { method: "GET" }, fetch);
    return response.blob().catch(this.throwUnreachable);
  };

  /** Yields at least one message per second until the connection ends. Pass the last `cursor` to resume. */
  async *events({ cursor, omit, signal }: StreamOptions = {}): AsyncGenerator<StreamMessage & { cursor: string }> {
    const { body } = await this.sendRequest(appendQuery("events", { cursor, omit }), { method: "GET", signal }, fetch);
    const reader = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();

    try {
      for (;;) {
        const next = await reader?.read().catch(this.throwUnreachable);
        if (!next?.value) return;
        yield { ...JSON.parse(next.value.data), cursor: next.value.id };
      }
    } finally {
      await reader?.cancel().catch(() => {});
    }
  }

  private get<Data>(route: string, query: object = {}, signal?: AbortSignal): Promise<Data> {
    return this.requestJson(appendQuery(route, query), { method: "GET", signal });
  }

  private post<Data>(route: string, body: object, signal?: AbortSignal): Promise<Data> {
    return this.requestJson(route, { method: "POST", body: JSON.stringify(body), signal });
  }

  private async requestJson<Data>(route: string, request: RequestOptions): Promise<Data> {
    const response = await this.sendRequest(route, request, this.options.fetchJson ?? fetch);
    return (await response.json().catch(this.throwUnreachable)) as Data;
  }

  private async sendRequest<Reply extends JsonResponse>(
    route: string,
    request: RequestOptions,
    fetcher: FetchFunction<Reply>,
  ): Promise<Reply> {
    const { url = DEFAULT_URL, token, sessionKey } = this.options;
    const headers = {
      "content-type": "application/json",
      ...(token && { authorization: `Bearer ${token}` }),
      ...(sessionKey && { [SESSION_KEY_HEADER]: sessionKey }),
    };

    const startFetch = async () => fetcher(new URL(`/v1/${route}`, url), { ...request, headers });
    const response = await startFetch().catch(this.throwUnreachable);
    if (response.ok) return response;

    const reply = (await response.json().catch(this.throwUnreachable)) as { error?: Refusal };
    throw new RefusedError(reply.error ?? { code: "internal", message: `HTTP ${response.status}` }, response.status);
  }

  private throwUnreachable = (error: Error): never => {
    throw new UnreachableError(this.options.url, error);
  };
}

export async function waitForProposalEnd(
  client: Pick<OperatorClient, "observe">,
  proposal_id: string,
): Promise<ProposalStatus> {
  for (;;) {
    const { proposal } = await client.observe({ proposal_id, wait_s: 30 });
    if (proposal?.code) return proposal;
  }
}

function appendQuery(route: string, query: object): string {
  const params = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  return `${route}?${new URLSearchParams(params)}`;
}
