import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { isDarkMode } from "../state/media.js";
import { getThemeColor } from "../styles/colors.js";

const HEIGHT = 116;
/** Padding around the plot area, in pixels. */
const [TOP, RIGHT, BOTTOM, LEFT] = [6, 12, 22, 46];
/** Keeps a nearly constant series flat and its axis labels short. */
const MIN_Y_SPAN = 0.02;
const TICK_FORMAT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 6 });

export interface Line {
  times: number[];
  values: (number | null)[];
  kind: "predicted" | "real";
  /** Indices of frames that are not connected to the previous frame. */
  gaps?: number[];
}

/** `nearest` is always in view. The regions beyond `lo` and `hi` are shaded. */
export interface Bounds {
  nearest: number;
  lo: number | null;
  hi: number | null;
}

interface PlotProps {
  label: string;
  lines: Line[];
  bounds?: Bounds;
  /** Overlaid on the plot area. */
  children?: ComponentChildren;
}

export function Plot({ label, lines, bounds, children }: PlotProps) {
  const container = useRef<HTMLDivElement>(null);

  useEffect(() => {
    const element = container.current as HTMLElement;
    const data = uPlot.join(lines.map(toAlignedData));
    const plot = new uPlot(
      { ...buildPlotOptions(lines, bounds), width: element.clientWidth, height: HEIGHT },
      data,
      element,
    );

    const resizeObserver = new ResizeObserver(
      () => plot.width !== element.clientWidth && plot.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    resizeObserver.observe(element);
    return () => {
      resizeObserver.disconnect();
      plot.destroy();
    };
  }, [lines[0]?.values, lines.length, isDarkMode.value]);

  return (
    <div class="plot-frame" style={{ height: `${HEIGHT}px` }} role="img" aria-label={label}>
      <div ref={container} />
      <div class="plot-area" style={{ inset: `${TOP}px ${RIGHT}px ${BOTTOM}px ${LEFT}px` }}>
        {children}
      </div>
    </div>
  );
}

/** Inserts a null in each gap, where uPlot then breaks the line. */
function toAlignedData({ times, values, gaps = [] }: Line): uPlot.AlignedData {
  const followsGap = (frame: number) => gaps.includes(frame);
  return [
    times.flatMap((time, frame) => (followsGap(frame) ? [(time + (times[frame - 1] as number)) / 2, time] : time)),
    values.flatMap((value, frame) => (followsGap(frame) ? [null, value] : value)),
  ];
}

function buildPlotOptions(lines: Line[], bounds: Bounds | undefined): Omit<uPlot.Options, "width" | "height"> {
  const axis: uPlot.Axis = {
    stroke: getThemeColor("muted"),
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    ticks: { show: false },
    grid: { stroke: getThemeColor("grid"), width: 1 },
    values: (_, splits) => splits.map((split) => TICK_FORMAT.format(split).replace("-", "−")),
  };

  return {
    padding: [TOP, RIGHT, 0, 0],
    pxAlign: 0,
    legend: { show: false },
    cursor: { show: false },
    scales: { x: { time: false }, y: { range: (_, min, max) => computeYRange(min, max, bounds) } },
    axes: [
      { ...axis, size: BOTTOM, space: 44 },
      { ...axis, size: LEFT, space: 22, gap: 4 },
    ],
    series: [
      {},
      ...lines.map(({ kind, gaps = [] }) => ({
        stroke: getThemeColor(kind),
        width: 1.75,
        points: { show: gaps.length > 0, size: 4, width: 0, fill: getThemeColor(kind) },
        ...(kind === "predicted" && lines.length > 1 && { dash: [5, 4] }),
      })),
    ],
    hooks: bounds ? { drawAxes: [(plot) => shadeOutOfBounds(plot, bounds)] } : {},
  };
}

function computeYRange(min: number | null, max: number | null, bounds: Bounds | undefined): [number, number] {
  const visible = [min, max, bounds?.nearest].filter((value) => typeof value === "number");
  const [low, high] = visible.length > 0 ? [Math.min(...visible), Math.max(...visible)] : [0, 0];
  const margin = Math.max(0.14 * (high - low), (MIN_Y_SPAN - (high - low)) / 2);
  return [low - margin, high + margin];
}

function shadeOutOfBounds(plot: uPlot, { lo, hi }: Bounds): void {
  const { ctx, bbox } = plot;
  const drawBand = (bound: number | null, edge: number) => {
    const y = bound === null ? Number.NaN : plot.valToPos(bound, "y", true);
    if (!(y >= bbox.top && y <= bbox.top + bbox.height)) return;

    ctx.fillStyle = getThemeColor("out-of-bounds");
    ctx.fillRect(bbox.left, y, bbox.width, edge - y);
    ctx.fillStyle = getThemeColor("danger");
    ctx.fillRect(bbox.left, y, bbox.width, devicePixelRatio);
  };

  ctx.save();
  drawBand(hi, bbox.top);
  drawBand(lo, bbox.top + bbox.height);
  ctx.restore();
}
