import { useState } from "preact/hooks";
import { getLimitLabel } from "../../src/envelope/limits/index.js";
import type { Margin } from "../../src/events/proposal.js";
import type { Limit, Trace } from "../../src/protocol/queries.js";
import { formatMargin } from "../format/labels.js";
import { formatAmount, formatNumber } from "../format/numbers.js";
import { findFrameIndex, getStopTime, type Playhead, TimeMarker } from "./player.js";
import { type Line, Plot } from "./plot.js";
import { Card, SegmentedControl, Table } from "./primitives.js";

const TIGHTEST = "tightest";
const MAX_VISIBLE_LIMITS = 6;

type LimitPlotProps = ReturnType<typeof listPlottedLimits>[number] & { trace: Trace; playhead: Playhead };

export function LimitPlots({ trace, playhead }: { trace: Trace; playhead: Playhead }) {
  const [quantity, setQuantity] = useState(TIGHTEST);
  const plottedLimits = listPlottedLimits(trace);
  const visibleLimits =
    quantity === TIGHTEST
      ? plottedLimits.slice(0, MAX_VISIBLE_LIMITS)
      : plottedLimits.filter(({ limit }) => limit.quantity === quantity);

  const options = [TIGHTEST, ...new Set(trace.limits.map((limit) => limit.quantity))];
  const tabs = <SegmentedControl label="Limits to plot" options={options} value={quantity} onChange={setQuantity} />;
  return (
    <Card title={trace.real ? "Against the limits" : "Predicted against the limits"} aside={tabs}>
      <div class="plots">
        {visibleLimits.map((each) => (
          <LimitPlot key={each.index} {...each} trace={trace} playhead={playhead} />
        ))}
      </div>
    </Card>
  );
}

export function MarginTable({ margins }: { margins: Margin[] }) {
  const rows = margins.slice(0, MAX_VISIBLE_LIMITS).map((margin): [string, ...string[]] => {
    const { worst, limit, unit } = margin;
    return [getLimitLabel(margin), formatAmount(worst, unit), formatAmount(limit, unit), formatMargin(margin)];
  });
  return <Table columns={["Limit", "Reaches", "Allowed", "Margin"]} rows={rows} />;
}

/** Orders the violated limit first, then by margin. */
function listPlottedLimits({ margins, limits, violation }: Trace) {
  const isCause = ({ code, part }: Margin) => Number(code === violation?.code && part === violation.part);

  return margins
    .toSorted((a, b) => isCause(b) - isCause(a))
    .map((margin) => {
      const index = limits.findIndex(({ code, part }) => code === margin.code && part === margin.part);
      return { margin, limit: limits[index] as Limit, index };
    });
}

function LimitPlot({ margin, limit, index, trace, playhead }: LimitPlotProps) {
  const { preview, real } = trace;
  const lines: Line[] = [{ times: preview.times, values: preview.values[index] ?? [], kind: "predicted" }];
  if (real) lines.push({ times: real.times, values: real.values[index] ?? [], kind: "real" });

  const summary = `reaches ${formatAmount(margin.worst, margin.unit, 3)}, limit ${formatNumber(margin.limit)}`;
  const seekToPointer = ({ buttons, offsetX, currentTarget }: PointerEvent) => {
    if (buttons === 1) playhead.seek((playhead.duration * offsetX) / (currentTarget as HTMLElement).clientWidth);
  };

  return (
    <figure class={margin.margin < 0 ? "plot violated" : "plot"}>
      <figcaption>
        <strong>{getLimitLabel(margin)}</strong>
        <span class="margin">{formatMargin(margin)}</span>
        <Reading trace={trace} index={index} unit={margin.unit} playhead={playhead} />
      </figcaption>
      <Plot label={`${getLimitLabel(margin)} ${summary}`} lines={lines} bounds={{ ...limit, nearest: margin.limit }}>
        <TimeMarker time={getStopTime(trace)} duration={playhead.duration} isStop />
        <Cursor playhead={playhead} />
        <div class="seek" onPointerDown={seekToPointer} onPointerMove={seekToPointer} />
      </Plot>
    </figure>
  );
}

function Reading({ trace, index, unit, playhead }: { trace: Trace; index: number; unit: string; playhead: Playhead }) {
  const track = trace.real ?? trace.preview;
  return <span>{formatAmount(track.values[index]?.[findFrameIndex(track, playhead.time.value)], unit, 3)}</span>;
}

function Cursor({ playhead: { time, duration } }: { playhead: Playhead }) {
  return <TimeMarker time={time.value} duration={duration} />;
}
