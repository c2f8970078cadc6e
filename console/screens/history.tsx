import { Fragment } from "preact";
import { useState } from "preact/hooks";
import type { HistoryEntry, HistoryKind, Query } from "../../src/protocol/queries.js";
import { Chip, ErrorMessage, InputField } from "../components/primitives.js";
import type { StatusLabel } from "../format/labels.js";
import { formatDate, formatDateTime, formatTime } from "../format/numbers.js";
import { sources } from "../state/cell.js";
import { filters } from "../state/history-filters.js";
import { useAsyncEffect, useRevision } from "../state/hooks.js";
import { createClient, handleSessionExpiry } from "../state/session.js";
import { sleep } from "../state/sleep.js";

const PAGE_SIZE = 50;
const DEBOUNCE_MS = 150;
const REFRESH_DELAY_MS = 1000;

const KIND_LABELS: Record<HistoryKind, { chip: string; filter: string }> = {
  proposal: { chip: "Proposal", filter: "Proposals and approvals" },
  stop: { chip: "Stop", filter: "Stops and failures" },
  refusal: { chip: "Refused", filter: "Refusals" },
  action: { chip: "Action", filter: "Human actions" },
  system: { chip: "System", filter: "Starts and ends" },
};

const EVENT_TYPE_LABELS: Record<string, StatusLabel> = {
  proposed: ["Proposed", "pending"],
  endorsed: ["Approved", "active"],
  approved: ["Approved", "active"],
  verified: ["Verified", "success"],
  recommended: ["Advised", "success"],
  failed: ["Failed", "danger"],
  stopped: ["Stopped", "danger"],
  stop_latched: ["Stop", "danger"],
  source_interrupted: ["Fault", "danger"],
};

export function History() {
  const { entries, loadMore, searchedTo, error, isSearching } = useSearch();

  return (
    <div class="page history">
      <header class="page-head">
        <h1>History</h1>
      </header>
      <Filters />
      <ErrorMessage message={error} />

      {entries.length > 0 && (
        <ol class="card timeline">
          {entries.map((entry, index) => (
            <Fragment key={`${entry.source} ${entry.seq}`}>
              {formatDate(entry.at) !== formatDate(entries[index - 1]?.at ?? 0) && (
                <li class="day small muted">{formatDate(entry.at)}</li>
              )}
              <Entry entry={entry} />
            </Fragment>
          ))}
        </ol>
      )}

      <p class="muted" role="status">
        {isSearching
          ? `Searching${searchedTo ? `, back to ${formatDateTime(searchedTo)}` : ""}…`
          : entries.length === 0 && !error && "Nothing in the log matches."}
      </p>
      {loadMore && !isSearching && (
        <button type="button" onClick={loadMore}>
          Show older
        </button>
      )}
    </div>
  );
}

function Filters() {
  const bindFilter = (name: keyof typeof filters.value) => ({
    value: filters.value[name],
    onInput(event: Event) {
      filters.value = { ...filters.value, [name]: (event.currentTarget as HTMLInputElement).value };
    },
  });

  return (
    <search class="fields filters">
      <InputField
        label="Search"
        type="search"
        maxLength={200}
        placeholder="A person, a joint, a code, a proposal's id…"
        {...bindFilter("q")}
      />
      <label class="field">
        Source
        <select {...bindFilter("source")}>
          <option value="">All sources</option>
          {sources.value.map(({ id }) => (
            <option key={id}>{id}</option>
          ))}
        </select>
      </label>
      <label class="field">
        Kind
        <select {...bindFilter("kind")}>
          <option value="">Everything</option>
          {Object.entries(KIND_LABELS).map(([kind, { filter }]) => (
            <option key={kind} value={kind}>
              {filter}
            </option>
          ))}
        </select>
      </label>
      <InputField label="Before" type="datetime-local" {...bindFilter("before")} />
    </search>
  );
}

function Entry({ entry }: { entry: HistoryEntry }) {
  const { source, seq, at, type, kind, text, proposal_id, dry_run, unattended } = entry;
  const page = proposal_id ?? (dry_run ? `${source}/${seq}` : undefined);

  return (
    <li class="entry">
      <time dateTime={new Date(at).toISOString()}>{formatTime(at)}</time>
      <Chip status={EVENT_TYPE_LABELS[type] ?? [KIND_LABELS[kind].chip, "neutral"]} />
      <strong>{source}</strong>
      <span class={page ? "text truncated" : "text"}>
        <bdi>{text}</bdi> {unattended && <span class="muted">(unattended)</span>}
      </span>
      {page && (
        <a href={`#/history/${page}`} aria-label={`Open ${proposal_id ?? `the dry run of event ${seq}`}`}>
          Open
        </a>
      )}
    </li>
  );
}

interface SearchState {
  entries: HistoryEntry[];
  next: string | null;
  searchedTo?: number | null;
  error?: string;
  isSearching?: boolean;
}

/** Follows cursors until a page is full. Refreshes the first page on new events if it took a single request. */
function useSearch() {
  const [search, setSearch] = useState<SearchState>({ entries: [], next: null, isSearching: true });
  const [nextPage, setNextPage] = useState<{ filters: object; from: SearchState }>();
  const [loadedRevision, setLoadedRevision] = useState(0);
  const [isSingleRequest, setSingleRequest] = useState(true);
  const currentFilters = filters.value;
  const from = nextPage?.filters === currentFilters ? nextPage.from : undefined;

  const revision = useRevision(() => true);
  const isStale = revision > loadedRevision && isSingleRequest && !from && !search.isSearching;
  useAsyncEffect([isStale], async (signal) => {
    if (isStale && (await sleep(REFRESH_DELAY_MS, signal))) setLoadedRevision(revision);
  });

  const fetchPage = async (signal: AbortSignal) => {
    if (currentFilters.q) await sleep(DEBOUNCE_MS, signal);
    let [entries, cursor] = [from?.entries ?? [], from?.next ?? undefined];
    const targetCount = entries.length + PAGE_SIZE;

    for (let requestCount = 1; !signal.aborted; requestCount++) {
      const query = { ...buildHistoryQuery(currentFilters), cursor, limit: targetCount - entries.length };
      const found = await createClient().history(query, signal);
      [entries, cursor] = [[...entries, ...found.entries], found.next ?? undefined];

      const isSearching = cursor !== undefined && entries.length < targetCount;
      setSearch({ entries, next: found.next, searchedTo: found.searched_to, isSearching });
      if (!isSearching) return setSingleRequest(requestCount === 1);
    }
  };
  useAsyncEffect([currentFilters, from, loadedRevision], (signal) =>
    fetchPage(signal).catch((error) => {
      if (!signal.aborted && !handleSessionExpiry(error)) setSearch({ entries: [], next: null, error: error.message });
    }),
  );

  return {
    ...search,
    loadMore: search.next ? () => setNextPage({ filters: currentFilters, from: search }) : undefined,
  };
}

function buildHistoryQuery({ q, source, kind, before }: typeof filters.value): Query<"history"> {
  return {
    q: q || undefined,
    source: source || undefined,
    kind: (kind || undefined) as HistoryKind | undefined,
    before: before ? Math.max(1, new Date(before).getTime()) : undefined,
  };
}
