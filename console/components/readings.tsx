import type { Observation } from "../../src/protocol/observation.js";
import type { QueryResult } from "../../src/protocol/queries.js";
import { formatAmount } from "../format/numbers.js";
import { Table } from "./primitives.js";
import { Position } from "./request.js";

type Limits = QueryResult<"live">["limits"];

export function Readings({ observation: { entities, sensors }, limits }: { observation: Observation; limits: Limits }) {
  const joints = entities.filter(({ kind }) => kind !== "tool_offset");
  const offsets = entities.filter(({ kind }) => kind === "tool_offset");
  const others = [
    ...offsets.map(({ id, pos, pos_unit }) => ({ id: `${id} offset`, value: pos, unit: pos_unit })),
    ...sensors,
  ];

  return (
    <div class="readings">
      {joints.length > 0 && <Joints joints={joints} limits={limits} />}
      {others.length > 0 && (
        <Table
          columns={["Reading", "Value"]}
          rows={others.map(({ id, value, unit }) => [id, formatAmount(value, unit)])}
        />
      )}
    </div>
  );
}

/** Joints of a live feed have individual ages. */
function Joints({ joints, limits }: { joints: Observation["entities"]; limits: Limits }) {
  const hasAges = joints.some(({ age_s }) => age_s !== undefined);
  const renderMeter = (code: string, part: string) => (
    <Meter limit={limits.find((each) => each.code === code && each.part === part)} />
  );

  return (
    <Table
      columns={["Joint", "Position", "Speed", "Force", ...(hasAges ? ["Age"] : [])]}
      rows={joints.map(({ id, pos, pos_unit, vel, vel_unit, force, force_unit, age_s }) => [
        id,
        [<Position key="value" value={pos} unit={pos_unit} />, renderMeter("range", id)],
        [formatAmount(vel, vel_unit, 3), renderMeter("vel", id)],
        [formatAmount(force, force_unit, 2), renderMeter("force", id)],
        ...(hasAges ? [formatAmount(age_s, "s", 1)] : []),
      ])}
    />
  );
}

function Meter({ limit }: { limit: Limits[number] | undefined }) {
  const { lo, hi, value } = limit ?? {};
  if (typeof lo !== "number" || typeof hi !== "number" || typeof value !== "number") return null;

  const fraction = (value - lo) / (hi - lo);
  return (
    <span class={fraction < 0 || fraction > 1 ? "meter violated" : "meter"}>
      <i style={{ left: `${100 * Math.min(1, Math.max(0, fraction))}%` }} />
    </span>
  );
}
