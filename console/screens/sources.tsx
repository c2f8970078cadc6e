import { useState } from "preact/hooks";
import type { SourceStatus } from "../../src/protocol/replies.js";
import { Chip, ErrorMessage } from "../components/primitives.js";
import { getSourceStateLabel } from "../format/labels.js";
import { sources } from "../state/cell.js";
import { connection } from "../state/connection.js";
import { isWideLayout } from "../state/media.js";
import { SourcePage } from "./source.js";

const MIN_SOURCES_FOR_FILTER = 8;

export function Sources({ id }: { id: string | undefined }) {
  const all = sources.value;
  const isWide = isWideLayout.value;
  const isSingleSource = all.length === 1;
  const selected = id ? all.find((source) => source.id === id) : isWide || isSingleSource ? all[0] : undefined;

  if (all.length === 0 && connection.value !== "live") return <h1 class="empty muted">Connecting…</h1>;
  return (
    <div class="split">
      {!isSingleSource && (isWide || !id) && <SourceList openId={selected?.id} />}
      {(id || selected) && (
        <div class="page">
          {!isWide && !isSingleSource && (
            <a class="back-link" href="#/sources">
              ← Sources
            </a>
          )}
          {selected && <SourcePage key={selected.id} status={selected} />}
          {!selected && <ErrorMessage message={`There is no source ${id}.`} />}
        </div>
      )}
    </div>
  );
}

function SourceList({ openId }: { openId: string | undefined }) {
  const [filter, setFilter] = useState("");
  const matchesFilter = (source: SourceStatus) =>
    `${source.id} ${source.model_id} ${getSourceStateLabel(source)[0]}`.toLowerCase().includes(filter.toLowerCase());
  const Heading = openId ? "h2" : "h1";

  return (
    <nav class="list" aria-label="Sources">
      <Heading>Sources</Heading>
      {sources.value.length >= MIN_SOURCES_FOR_FILTER && (
        <input
          type="search"
          aria-label="Filter the sources"
          placeholder="Name, model or state"
          onInput={(event) => setFilter(event.currentTarget.value)}
        />
      )}
      <ul>
        {sources.value.filter(matchesFilter).map((source) => (
          <li key={source.id}>
            <a class="row" href={`#/sources/${source.id}`} aria-current={source.id === openId ? "true" : undefined}>
              <span class="row-line">
                <strong>{source.id}</strong>
                <Chip status={getSourceStateLabel(source)} />
              </span>
              <span class="row-line muted small">
                <span>{`${source.model_id ?? source.adapter} · ${source.capability}`}</span>
                {source.pending > 0 && <span>{source.pending} waiting</span>}
              </span>
            </a>
          </li>
        ))}
      </ul>
    </nav>
  );
}
