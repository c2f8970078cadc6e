import type { Margin, Preview, ProposedStep } from "../../events/proposal.js";
import { describeCommand, describeStep } from "../../projections/command-text.js";
import type { ProposalStatus, ProposalView, Reply } from "../../protocol/replies.js";
import { formatNumber, formatReading } from "./numbers.js";
import { formatIndentedTable } from "./output.js";

const MAX_MARGINS = 5;

function formatQuantity(value: number, unit: string): string {
  return `${formatNumber(value)} ${unit}${unit === "rad" ? ` (${((value * 180) / Math.PI).toFixed(1)}°)` : ""}`;
}

export function formatTimeLeft({ expires_at }: ProposalView): string {
  return `${Math.max(0, Math.round(expires_at - Date.now() / 1000))} s`;
}

export function formatProposalStatus({ proposal_id, state, code, message, note }: ProposalStatus): string {
  const outcome = code === null || code === state ? state : `${state} (${code})`;
  return `${proposal_id} is ${outcome}.${message ? ` ${message}` : ""}${note ? ` Note: ${JSON.stringify(note)}` : ""}`;
}

/** Formats a move on one line; a sequence is abbreviated to its first step. */
export function summarizeMove(view: ProposalView): string {
  const [first, ...rest] = view.steps ?? [];
  return first && rest.length > 0 ? `${rest.length + 1} steps, first ${describeStep(first)}` : describeCommand(view);
}

export function formatProposeReply({ proposal, preview }: Reply<"propose">): string[] {
  return [
    proposal ? `Proposed ${proposal.proposal_id}. Someone else must approve it.` : "This passes every check.",
    ...formatIndentedTable(buildPreviewRows(preview)),
  ];
}

/** Formats everything that an approver reviews. */
export function formatProposal(view: ProposalView): string[] {
  const { preview, expected_outcome: outcome, approvals } = view;
  const approvers = approvals.map(({ by }) => by).join(", ");

  const rows = [
    [
      "Asked by",
      `${view.requested_by}, on ${view.source}${view.unattended ? " (UNATTENDED: scripts may approve)" : ""}`,
    ],
    ["Reason", view.reason ? `${JSON.stringify(view.reason)} (the requester's words, unverified)` : "none given"],
    ...labelRows("Does", formatSteps(view)),
    ...labelRows("Changes", formatTargets(view)),
    [
      "Expects",
      `${outcome.entity} ${outcome.quantity} within ${outcome.within.map(formatNumber).join(" to ")} ${outcome.unit} ` +
        `by ${outcome.by_sim_time_s} s`,
    ],
    ...buildPreviewRows(preview),
    ["Approvals", `${approvals.length} of ${view.approvals_needed}${approvers && `: ${approvers}`}`],
    ...(view.state === "proposed" ? [["Expires in", formatTimeLeft(view)]] : []),
    ...buildObservationRows(view),
    ["Digest", view.digest],
  ];
  return [formatProposalStatus(view), ...formatIndentedTable(rows)];
}

function labelRows(label: string, lines: string[]): string[][] {
  return lines.map((line, index) => [index === 0 ? label : "", line]);
}

function formatSteps({ steps = [], preview }: ProposalView): string[] {
  return steps.map((step, index) => {
    const orientation = formatOrientation(step);
    const rotation =
      orientation && orientation !== steps.slice(0, index).map(formatOrientation).findLast(Boolean)
        ? `, oriented ${orientation}`
        : "";
    const arrival = steps.length > 1 ? preview.arrivals?.[index] : undefined;
    if (!arrival) return describeStep(step) + rotation;

    const grasp = arrival.held ? `, holding ${arrival.held}` : "";
    return `${index + 1}. ${describeStep(step)}${rotation} (at ${arrival.after_s.toFixed(1)} s${grasp})`;
  });
}

/** Normalizes the sign, because q and -q are the same orientation. */
function formatOrientation({ pose }: ProposedStep): string | undefined {
  const sign = Math.sign(pose?.orientation.find((part) => formatNumber(part) !== "0") ?? 1);
  return pose && `[${pose.orientation.map((part) => formatNumber(sign * part)).join(", ")}]`;
}

function formatTargets({ targets, preview }: ProposalView): string[] {
  return targets.map(({ target, value, unit }) => {
    const from = preview.joints.find(({ id }) => id === target)?.from;
    return `${target}: ${from === undefined ? "unknown" : formatQuantity(from, unit)} → ${formatQuantity(value, unit)}`;
  });
}

function buildPreviewRows({ steps, duration_s, points, objects = [], margins }: Preview): string[][] {
  const formatPosition = (point: number[]) =>
    `(${point.map((value) => (Number(value.toFixed(3)) + 0).toFixed(3)).join(", ")})`;
  const formatDisplacement = ({ id, from, to }: Preview["points"][number]) =>
    `${id}: ${formatPosition(from)} → ${formatPosition(to)} m`;
  const moved = objects.filter(({ from, to }) => formatPosition(from) !== formatPosition(to));

  return [
    ["Takes", steps === 0 ? "effect at once, with no motion" : `${duration_s} s to come to rest`],
    ...labelRows("Points", points.map(formatDisplacement)),
    ...labelRows("Objects", moved.map(formatDisplacement)),
    ...labelRows("Tightest", margins.slice(0, MAX_MARGINS).map(formatMargin)),
  ];
}

function formatMargin({ code, part, unit, limit, worst, margin, bodies = [] }: Margin): string {
  const bodyNames = bodies.length > 0 ? ` (${bodies.join(" and ")})` : "";
  const side = `${formatNumber(Math.abs(margin))} ${margin < 0 ? "OUTSIDE" : "inside"}`;
  return `${part === code ? code : `${part} ${code}`}${bodyNames}: reaches ${formatNumber(worst)} ${unit}, ${side} its limit of ${formatNumber(limit)}`;
}

function buildObservationRows({ seen }: ProposalView): string[][] {
  if (seen === undefined) return [];
  if (seen === null) return [["Last saw", "no observation before proposing"]];

  const { observation_id, entities } = seen.observation;
  return [
    ["Last saw", `${observation_id}, served at ${new Date(seen.served_at).toISOString()}`],
    ["", entities.map(({ id, pos }) => `${id} ${formatReading(pos)}`).join(", ")],
  ];
}
