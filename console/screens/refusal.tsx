import { LimitPlots } from "../components/limit-plots.js";
import { Player, usePlayhead } from "../components/player.js";
import { Card, Chip, ErrorMessage, Quote } from "../components/primitives.js";
import { useQuery } from "../state/hooks.js";

/** Shows a request that was refused because its dry run violated a limit. */
export function RefusalPage({ source, seq }: { source: string; seq: number }) {
  const { data: trace, error } = useQuery(seq, (client, signal) => client.refusalTrace(source, seq, signal));
  const playhead = usePlayhead(trace);
  if (error) return <ErrorMessage message={error} />;

  return (
    <article>
      <header class="page-head">
        <div>
          <p class="muted">
            <strong>{trace?.requested_by ?? "Someone"}</strong> asked on <a href={`#/sources/${source}`}>{source}</a>,
            in event {seq}
          </p>
          <h1>Refused by its dry run</h1>
        </div>
        <Chip status={["Nothing moved", "neutral"]} />
      </header>

      <div class="columns">
        <div class="stack main-column">
          <Player trace={trace} playhead={playhead} />
          {trace && <LimitPlots trace={trace} playhead={playhead} />}
        </div>
        <div class="stack side-column">
          {trace && (
            <Card title="Why it was refused">
              <p>{trace.violation?.message}</p>
              <Quote by="What they sent, unverified">{trace.sent}</Quote>
            </Card>
          )}
        </div>
      </div>
    </article>
  );
}
