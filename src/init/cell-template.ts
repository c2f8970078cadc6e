import { stringify } from "yaml";
import type { Joint } from "../events/description.js";
import type { JointLimits } from "../events/envelope.js";
import { JOINT_UNITS } from "../events/joints.js";
import { getJointLimits } from "../events/target-limits.js";
import type { DerivedSource } from "./derive-source.js";
import { describeFindings } from "./findings.js";
import { TRIAL_DISTANCES } from "./trials.js";

/** Paths as they are written in the cell file. */
export interface CellPaths {
  schema: string;
  model: string;
  model_folders: string[];
}

/** Renders the commented YAML of a cell with one source, `arm`. */
export function renderCell({ schema, model, model_folders }: CellPaths, derived: DerivedSource): string {
  const hasTargets = Object.keys(derived.envelope.targets).length > 0;
  const source = [
    "adapter: mujoco",
    `model: ${toInlineYaml(model)}`,
    ...(model_folders.length > 0 ? [`model_folders: ${toInlineYaml(model_folders)}`] : []),
    ...describeFindings({ ...derived.findings, excluded: [], unread_meshes: [] }).map((line) => `# ${line}`),
    ...derived.warnings.map((line) => `# ${line}`),
    ...renderAdditions(derived),
    "",
    ...(hasTargets
      ? [
          "capability: control # observe | analyse | recommend (nothing moves) | control",
          "approvals: 1 # 2 needs two different people",
          ...renderBlock("envelope", renderEnvelope(derived)),
        ]
      : ["capability: observe # the model has no joint that a servo can move"]),
  ];

  return [
    `# yaml-language-server: $schema=${schema}`,
    `# A Holdpoint cell for ${derived.description.model_id}. Paths are relative to this file.`,
    "# `holdpoint check` validates it. Limits are read at start-up, and nothing changes them while it runs.",
    "org: local",
    ...renderBlock("sources", renderBlock("arm", source)),
    "",
  ].join("\n");
}

function renderAdditions({ additions: { servos, home, tool, exclude }, homeDefect }: DerivedSource): string[] {
  const renderEntry = (key: string, value: unknown, ...comments: string[]) =>
    value === undefined ? [] : [...comments.map((comment) => `# ${comment}`), `${key}: ${toInlineYaml(value)}`];

  return [
    ...renderEntry(
      "servos",
      servos,
      "These joints had no position servo that could follow a move, so each gets one, as strong as its own actuator.",
      "The gains are guesses from its inertia. To set them: { kp: 2000, kv: 80, force_limit: 50 }.",
    ),
    ...renderEntry("home", home, `A guess. The model's own starting pose ${homeDefect}.`),
    ...renderEntry(
      "tool",
      tool,
      "The point that move_to_pose places. A guess, since the model has no site on its arm.",
    ),
    ...renderEntry("exclude", exclude, "These links overlap by design and would jam, so they pass through each other."),
    "# objects: # metres; sizes are full lengths",
    "#   table: { shape: box, size: [1.6, 1.6, 0.04], position: [0, 0, -0.021] }",
    "#   part: { shape: box, size: [0.03, 0.03, 0.03], position: [0.3, 0, 0.015], free: true, mass: 0.05 }",
  ];
}

function renderEnvelope(derived: DerivedSource): string[] {
  const { allowed_commands, tool_speed_max, object_speed_max, rate, episode } = derived.envelope;
  const { joints, tolerance } = derived.description;
  const targetLines = joints.flatMap((joint, index) => {
    const limits = getJointLimits(derived.envelope, joint.id);
    return limits ? [renderTarget(joint, limits, derived.home.readings.pos[index] as number)] : [];
  });

  return [
    "envelope_version: 0",
    "on_violation: reject",
    `allowed_commands: ${toInlineYaml(allowed_commands)}`,
    "",
    "# Checked at every physics step, in rad, rad/s, rad/s^2 and N*m (m and N for a slide). Bounds are inclusive.",
    "# Ranges are the model's, within half a turn of the start. vel_max and acc_max are guesses, and moves are",
    `# planned at 80% of them. A joint must rest within ${tolerance} of its target, unless it has a \`tolerance\`.`,
    ...renderBlock("targets", targetLines),
    ...(tool_speed_max ? [`tool_speed_max: ${tool_speed_max} # m/s; a guess`] : []),
    `object_speed_max: ${object_speed_max} # m/s, for a loose object that is not held; about a 5 cm fall`,
    "",
    ...renderSpatialLimits(derived),
    "",
    `rate: ${toInlineYaml(rate)} # moves started per second; a guess`,
    `episode: ${toInlineYaml(episode)} # then a person must reset it`,
  ];
}

function renderTarget({ id, kind, drive, force_limit }: Joint, limits: JointLimits, home: number): string {
  const { pos, force } = JOINT_UNITS[kind];
  const start = `${drive === "gripper" ? "its opening " : ""}starts at ${Number(home.toFixed(3)) + 0} ${pos}`;
  const rated = force_limit === null ? "force_max is a guess" : `rated ${Number(force_limit.toPrecision(4))} ${force}`;
  return `${toInlineYaml(id)}: ${toInlineYaml(limits)} # ${start}; ${rated}`;
}

function renderSpatialLimits({ envelope: { workspace, contacts }, description: { points } }: DerivedSource): string[] {
  return [
    ...(workspace
      ? [
          `# A box in metres that binds ${points.join(", ")}. A guess: it allows any one joint to move`,
          `# ${TRIAL_DISTANCES.hinge.long} rad from the start. Set it to the space that the tool may really use.`,
          `workspace: ${toInlineYaml(workspace)}`,
        ]
      : ["# There is no workspace, because the model has no named site that moves."]),
    "# Zones and clearance bind the whole arm and whatever it holds. Only you know where they belong:",
    "# zones:",
    "#   operator: { keep: out, box: { min: [-1, -1.5, 0], max: [1, -0.9, 2] } }",
    "# clearance: { min: 0.005 }",
    "# The arm, and what it holds, may touch nothing but these pairs. `gripper` names all of the hand.",
    ...renderBlock("contacts", [
      `allowed: ${toInlineYaml(contacts?.allowed)}${contacts?.allowed.length ? " # what touches at rest, and what can be picked up" : ""}`,
      `force_max: ${contacts?.force_max} # N; a guess`,
    ]),
  ];
}

function renderBlock(key: string, lines: string[]): string[] {
  return [`${key}:`, ...lines.map((line) => line && `  ${line}`)];
}

function toInlineYaml(value: unknown): string {
  const options = { collectionStyle: "flow", lineWidth: 0, blockQuote: false, aliasDuplicateObjects: false } as const;
  return stringify(value, options).trim();
}
