import type { QueryResult } from "../../src/protocol/queries.js";
import { formatAmount } from "../format/numbers.js";
import { useQuery } from "../state/hooks.js";
import { Plot } from "./plot.js";
import { Card, ErrorMessage } from "./primitives.js";

const POLL_INTERVAL_MS = 1000;

export function Trends({ source }: { source: string }) {
  const { data: trend, error } = useQuery(source, (client, signal) => client.trend(source, signal), POLL_INTERVAL_MS);

  return (
    <Card title="Trends" aside={<span class="muted small">the latest readings, against simulated seconds</span>}>
      <ErrorMessage message={error} />
      {trend ? <TrendPlots {...trend} /> : !error && <p class="muted">Loading…</p>}
    </Card>
  );
}

function TrendPlots({ times, gaps, series }: QueryResult<"trend">) {
  if (times.length < 2) return <p class="muted">No simulated time has passed in this episode yet.</p>;

  return (
    <>
      <div class="plots">
        {series.map(({ id, unit, values }) => (
          <figure key={id} class="plot">
            <figcaption>
              <strong>{id}</strong>
              <span>{formatAmount(values.at(-1), unit, 3)}</span>
            </figcaption>
            <Plot label={`${id} over time`} lines={[{ times, values, gaps, kind: "real" }]} />
          </figure>
        ))}
      </div>
      {gaps.length > 0 && <p class="muted small">Lone dots are from while nobody watched, when little is recorded.</p>}
    </>
  );
}
