import { formatLimitSettings } from "../../src/envelope/limits/index.js";
import type { Envelope, JointLimits, ToolLimits } from "../../src/events/envelope.js";
import type { Observation } from "../../src/protocol/observation.js";
import { FORMATTER, formatAmount, formatCount, formatDegrees, formatNumber } from "../format/numbers.js";
import { Card, DescriptionList, Table } from "./primitives.js";

export function EnvelopeCard({ envelope, observation }: { envelope: Envelope; observation: Observation | undefined }) {
  const { rate, episode } = envelope;
  const episodeLimit =
    episode && `${formatAmount(episode.max_sim_time_s, "s")} or ${formatCount(episode.max_steps, "step")}`;
  const targets = Object.entries(envelope.targets);
  const joints = targets.flatMap(([id, limits]) =>
    "pos_min" in limits ? [buildJointRow(id, limits, observation)] : [],
  );
  const tools = targets.flatMap(([id, limits]): [string, string][] =>
    "pos_min" in limits ? [] : [[id, formatOffsetLimits(limits)]],
  );

  return (
    <Card title="Envelope" aside={<span class="muted small">from the cell file; nothing here can change it</span>}>
      {envelope.observe_only && <p>This source is only observed. No command is allowed.</p>}
      {joints.length > 0 && <Table columns={["Joint", "Position", "Speed", "Force"]} rows={joints} />}
      <DescriptionList
        rows={[
          ["Commands", envelope.allowed_commands.join(", ")],
          ...tools,
          ...formatLimitSettings(envelope, FORMATTER),
          ["Rate", rate && `${formatCount(rate.max_commands_per_s, "command")} a second`],
          ["Episode", episodeLimit],
        ]}
      />
    </Card>
  );
}

function buildJointRow(id: string, limits: JointLimits, observation: Observation | undefined): [string, ...string[]] {
  const { pos_unit = "", vel_unit = "", force_unit = "" } = observation?.entities.find((each) => each.id === id) ?? {};
  const { pos_min, pos_max, vel_max, acc_max, force_max } = limits;
  const inDegrees = pos_unit === "rad" ? ` (${formatDegrees(pos_min)} to ${formatDegrees(pos_max)})` : "";
  const acceleration = acc_max ? `, ${formatAmount(acc_max, `${vel_unit}^2`)}` : "";
  return [
    id,
    formatRange(pos_min, pos_max, pos_unit) + inDegrees,
    formatAmount(vel_max, vel_unit) + acceleration,
    formatAmount(force_max, force_unit),
  ];
}

function formatOffsetLimits(limits: ToolLimits): string {
  const { offset_min, offset_max, step_max, min_gap_s, change_max, change_period_s } = limits;
  const periodLimit = change_max
    ? `, and ${formatAmount(change_max, "um")} in ${formatAmount(change_period_s, "s")}`
    : "";
  const stepLimit = `at most ${formatAmount(step_max, "um")} every ${formatAmount(min_gap_s, "s")}${periodLimit}`;
  return `offset ${formatRange(offset_min, offset_max, "um")}; ${stepLimit}`;
}

function formatRange(lo: number, hi: number, unit: string): string {
  return `${formatNumber(lo)} to ${formatAmount(hi, unit)}`;
}
