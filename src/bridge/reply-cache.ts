import { LRUCache } from "lru-cache";

/** Caches each requester's reply until the log advances, since callers poll. */
export class ReplyCache<Reply extends object> {
  private seq = 0;
  private readonly replies = new LRUCache<string, Reply>({ max: 64 });

  /** The reply is deeply frozen, since calls share it. */
  getOrBuild(seq: number, requester: string, buildReply: () => Reply): Reply {
    if (seq !== this.seq) this.replies.clear();
    this.seq = seq;

    if (!this.replies.has(requester)) this.replies.set(requester, freezeDeeply(buildReply()));
    return this.replies.peek(requester) as Reply;
  }
}

function freezeDeeply<Value>(value: Value): Value {
  if (typeof value === "object" && value !== null) Object.values(value).forEach(freezeDeeply);
  return Object.freeze(value);
}
