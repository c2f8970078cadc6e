import { getLimitLabel } from "../../src/envelope/limits/index.js";
import type { ProposedStep } from "../../src/events/proposal.js";
import { filterDisplaced, formatStepTitle } from "../../src/projections/command-text.js";
import type { ProposalView } from "../../src/protocol/replies.js";
import { formatMargin } from "../format/labels.js";
import {
  FORMATTER,
  formatAmount,
  formatDegrees,
  formatNumber,
  formatPosition,
  formatTarget,
} from "../format/numbers.js";
import type { Playhead } from "./player.js";
import { Card, DescriptionList, Quote, Table } from "./primitives.js";

type RequestProps = { view: ProposalView; playhead: Playhead | undefined };

/** Everything shown here except `reason` is computed by the bridge. */
export function RequestCard({ view, playhead }: RequestProps) {
  const { preview, targets, steps = [], reason } = view;
  const [tightest] = preview.margins;
  const getStartPosition = (id: string) => preview.joints.find((joint) => joint.id === id)?.from;
  const moved = [...filterDisplaced(preview.points), ...filterDisplaced(preview.objects)];

  const joints = (
    <Table
      columns={["Target", "From", "To"]}
      rows={targets.map(({ target, value, unit }) => [
        target,
        <Position key="from" value={getStartPosition(target)} unit={unit} />,
        <Position key="to" value={value} unit={unit} />,
      ])}
    />
  );
  const isJointMove = steps.length <= 1 && !steps[0]?.pose;

  return (
    <Card title="The request">
      {reason ? <Quote by="Their reason, unverified">{reason}</Quote> : <p class="muted">No reason was given.</p>}
      {isJointMove ? joints : <Steps view={view} playhead={playhead} />}

      <DescriptionList
        rows={[
          ...moved.map(({ id, from, to }): [string, string] => [id, `${formatPosition(from)} → ${formatPosition(to)}`]),
          ["Takes", preview.steps > 0 && `${formatAmount(preview.duration_s, "s", 1)} to come to rest`],
          ["Speed", isJointMove && steps[0] && formatSpeed(steps[0])],
          ["Tightest", tightest && `${getLimitLabel(tightest)}, ${formatMargin(tightest)}`],
        ]}
      />
      {!isJointMove && (
        <details>
          <summary>Where each joint ends</summary>
          {joints}
        </details>
      )}
    </Card>
  );
}

export function Position({ value, unit }: { value: number | null | undefined; unit: string }) {
  return (
    <>
      {formatAmount(value, unit)}{" "}
      {unit === "rad" && typeof value === "number" && <span class="degrees muted">{formatDegrees(value)}</span>}
    </>
  );
}

function Steps({ view: { steps = [], preview }, playhead }: RequestProps) {
  const { arrivals = [] } = preview;
  const time = playhead?.time;
  const current = arrivals.findIndex(({ after_s }) => time !== undefined && time.value <= after_s);

  return (
    <ol class="steps">
      {steps.map((step, index) => {
        const { held, after_s = 0 } = arrivals[index] ?? {};
        const details = [...listStepDetails(step), held && `holding ${held}`].filter(Boolean);
        return (
          <li key={after_s} class={index === current && steps.length > 1 ? "current" : ""}>
            {formatStepTitle(step, FORMATTER)}{" "}
            <span class="muted small">{details.map((each) => `·\u00a0${each}`).join(" ")}</span>
          </li>
        );
      })}
    </ol>
  );
}

function listStepDetails(step: ProposedStep): (string | false | undefined)[] {
  const { targets, pose, expected_object, final_expected_object } = step;
  return [
    !pose && targets.length > 2 && targets.map((each) => `${each.target} ${formatTarget(each)}`).join(", "),
    formatSpeed(step),
    ...[expected_object, final_expected_object].map(
      (expected) => expected && `${expected.object} must end at ${formatPosition(expected.position)}`,
    ),
  ];
}

function formatSpeed({ speed }: ProposedStep): string | false {
  return speed < 1 && `${formatNumber(speed * 100, 0)}% speed`;
}
