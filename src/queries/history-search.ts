import type { Event, EventType } from "../events/events.js";
import { type Answer, succeed } from "../events/refusal.js";
import { ProposalId } from "../events/values.js";
import { decodeEvent, readEventRange, readStoredEvent } from "../log/chain.js";
import type { LogReader, NumberedSource } from "../log/log.js";
import { describeEvent } from "../projections/timeline.js";
import type { HistoryEntry, HistoryKind, Query, QueryResult } from "../protocol/queries.js";
import { formatCursor, getHeadPositions, parseCursor } from "./cursor.js";
import { getMentionedProposalId, TERMINAL_EVENT_TYPES } from "./event-filter.js";
import { findProposalInSources } from "./selection.js";

/** Excludes each source's first batch. A longer search continues from its cursor. */
export const MAX_EVENTS_PER_SEARCH = 30_000;
const MIN_BATCH_SIZE = 16;
const MAX_BATCH_SIZE = 500;

/** Other event types are details of a motion, which its trace shows. */
const KINDS: Partial<Record<EventType, HistoryKind>> = {
  proposed: "proposal",
  endorsed: "proposal",
  approved: "proposal",
  recommended: "proposal",
  verified: "proposal",
  refused: "refusal",
  request_refused: "refusal",
  refusals_counted: "refusal",
  failed: "stop",
  stopped: "stop",
  stop_latched: "stop",
  stop_cleared: "action",
  episode_reset: "action",
  disturbed: "action",
  tool_changed: "action",
  source_started: "system",
  source_interrupted: "system",
  runner_attached: "system",
  source_shut_down: "system",
};

type Matcher = (event: Event) => HistoryEntry | [];

/** Reads one source's events backwards. */
class ReverseScanner {
  /** Newest first. */
  readonly matches: HistoryEntry[] = [];
  private oldestReadAt = Infinity;
  private batchSize = MIN_BATCH_SIZE;

  constructor(
    readonly source: NumberedSource,
    private unreadSeq: number,
  ) {}

  /** An upper bound on the timestamp of the next entry. */
  get nextAt(): number {
    return this.matches[0]?.at ?? (this.unreadSeq > 0 ? this.oldestReadAt : -Infinity);
  }

  get nextSeq(): number {
    return this.matches[0]?.seq ?? this.unreadSeq;
  }

  /** Returns the number of events read. */
  async readBatch(log: LogReader, matcher: Matcher): Promise<number> {
    const from = Math.max(1, this.unreadSeq - this.batchSize + 1);
    const events = await readEventRange(log, this.source.id, from, this.unreadSeq);
    const [oldest] = events;

    this.matches.push(...events.flatMap(matcher).reverse());
    // A bundle may begin after event 1.
    this.unreadSeq = oldest?.seq === from ? from - 1 : 0;
    this.oldestReadAt = oldest?.at ?? this.oldestReadAt;
    this.batchSize = Math.min(MAX_BATCH_SIZE, this.batchSize * 4);
    return events.length;
  }
}

/** Returns one page. Sources are merged from their ends, so the cost does not depend on the log's length. */
export async function searchHistory(log: LogReader, query: Query<"history">): Promise<Answer<QueryResult<"history">>> {
  const { source, before, cursor, limit = 50, q = "" } = query;
  const sources = (await log.listSources()).filter(({ id }) => source === undefined || id === source);

  const terms = q.toLowerCase().split(/\s+/).filter(Boolean);
  const matcher = createMatcher(query, terms);
  const proposalId = terms.find((term) => ProposalId.safeParse(term).success);
  if (proposalId) {
    const events = await Array.fromAsync(readProposalEvents(log, sources, proposalId));
    return succeed({ entries: events.flatMap(matcher).reverse(), next: null, searched_to: null });
  }

  const positions = cursor === undefined ? await getHeadPositions(log, sources) : parseCursor(cursor);
  const openScanner = async (each: NumberedSource) => {
    const seq = positions.get(each.number) ?? 0;
    const scanner = new ReverseScanner(each, before && !cursor ? await findSeqBefore(log, each.id, seq, before) : seq);
    if (scanner.nextSeq > 0) await scanner.readBatch(log, matcher);
    return scanner;
  };
  return succeed(await mergeScanners(log, await Promise.all(sources.map(openScanner)), matcher, limit));
}

async function mergeScanners(log: LogReader, scanners: ReverseScanner[], matcher: Matcher, limit: number) {
  const entries: HistoryEntry[] = [];

  for (let readCount = 0; ;) {
    const active = scanners.filter(({ nextSeq }) => nextSeq > 0);
    if (active.length === 0) return { entries, next: null, searched_to: null };

    const newest = active.reduce((a, b) => (b.nextAt > a.nextAt ? b : a));
    if (entries.length === limit || readCount >= MAX_EVENTS_PER_SEARCH) {
      const next = formatCursor(new Map(active.map(({ source, nextSeq }) => [source.number, nextSeq])));
      return { entries, next, searched_to: newest.nextAt };
    }

    const entry = newest.matches.shift();
    if (entry) entries.push(entry);
    else readCount += await newest.readBatch(log, matcher);
  }
}

async function* readProposalEvents(log: LogReader, sources: NumberedSource[], proposalId: string) {
  const proposed = await findProposalInSources(log, sources, proposalId);
  if (!proposed) return;

  for await (const batch of log.read(proposed.source, proposed.seq)) {
    const events = batch
      .map((stored) => decodeEvent(proposed.source, stored))
      .filter((event) => getMentionedProposalId(event) === proposalId);
    yield* events;
    if (events.some(({ type }) => TERMINAL_EVENT_TYPES.includes(type))) return;
  }
}

function createMatcher(query: Query<"history">, terms: string[]): Matcher {
  return (event) => {
    const kind = KINDS[event.type];
    if (!kind || (query.kind && kind !== query.kind) || event.at >= (query.before ?? Infinity)) return [];

    const { source, seq, at, type, unattended = false } = event;
    const proposal_id = "proposal_id" in event ? (event.proposal_id ?? null) : null;
    const dry_run = event.type === "request_refused" && event.plan?.kind === "motion";
    const text = describeEvent(event);
    const searchedText = `${source} ${proposal_id ?? ""} ${text}`.toLowerCase();
    if (!terms.every((term) => searchedText.includes(term))) return [];
    return { source, seq, at, type, kind, text, proposal_id, dry_run, unattended };
  };
}

/** Binary search. If the clock was set back and passed `time` twice, it finds either occurrence. */
async function findSeqBefore(log: LogReader, source: string, lastSeq: number, time: number): Promise<number> {
  let [low, high] = [0, lastSeq];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    const stored = await readStoredEvent(log, source, middle);
    if (stored && decodeEvent(source, stored).at >= time) high = middle - 1;
    else low = middle;
  }
  return low;
}
