import type { EnvelopeRecord } from "../../queries/margin-statistics.js";
import { formatNumber } from "./numbers.js";
import { formatIndentedTable } from "./output.js";

const HEADINGS = ["LIMIT", "BOUNDS", "REACHED", "MARGIN", "CLOSEST IN", "REFUSALS", "STOPS"];

export function formatMarginTable({ source, envelope_digest, limits }: EnvelopeRecord): string[] {
  const rows = limits.map(({ code, part, unit, bounds, reached, closest, refusals, stops }) => [
    part === null ? code : `${part} ${code}`,
    bounds ? `${formatBounds(bounds)} ${unit}` : "",
    reached?.map(formatNumber).join(" to ") ?? "",
    closest ? formatNumber(closest.margin) : "",
    closest ? `${closest.proposal_id} #${closest.seq}` : "",
    String(refusals),
    String(stops),
  ]);
  return [
    `${source}, under the envelope ${envelope_digest.slice(0, 12)}:`,
    ...formatIndentedTable([HEADINGS, ...rows]),
  ];
}

function formatBounds([lo, hi]: [number, number]): string {
  if (!Number.isFinite(lo)) return `at most ${formatNumber(hi)}`;
  return Number.isFinite(hi) ? `${formatNumber(lo)} to ${formatNumber(hi)}` : `at least ${formatNumber(lo)}`;
}
