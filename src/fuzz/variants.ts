import { isDeepStrictEqual } from "node:util";
import type { Description, Snapshot } from "../events/description.js";
import type { Envelope, JointLimits } from "../events/envelope.js";
import type { Policy } from "../events/setup.js";
import { getJointLimits, getToolLimits } from "../events/target-limits.js";

/** A setting for a restart, with its `label` in the story. */
export interface Variant<Value> {
  label: string;
  value: Value;
}

type VariantBase = { envelope: Envelope; description: Description };

const SHORT_EPISODE_S = 12;
const SMALL_WORKSPACE_M = 0.15;

/** Each overrides the source's policy, at capability `control`. */
export const POLICY_VARIANTS: Variant<Partial<Policy>>[] = [
  { label: "its own policy", value: {} },
  { label: "two approvals", value: { approvals: 2 } },
  { label: "unattended: true", value: { unattended: true } },
  { label: "proposals that last 2 s", value: { proposal_ttl_s: 2, approvals: 2 } },
  { label: "at most 3 pending proposals", value: { max_pending: 3, max_pending_per_requester: 2 } },
  { label: "the recommend level", value: { capability: "recommend" } },
  { label: "the analyse level", value: { capability: "analyse" } },
];

/** `envelope`, then stricter variants, so that distant limits are reached too. Some may be invalid. */
export function buildEnvelopeVariants({ envelope, description }: VariantBase, home: Snapshot): Variant<Envelope>[] {
  const { pos, force, points } = home.readings;
  const max_steps = Math.ceil(SHORT_EPISODE_S / description.step_s);

  const mapJointLimits = (change: (limits: JointLimits, joint: number) => Partial<JointLimits>) => {
    const targets = { ...envelope.targets };
    for (const [joint, { id }] of description.joints.entries()) {
      const limits = getJointLimits(envelope, id);
      if (limits) targets[id] = { ...limits, ...change(limits, joint) };
    }
    return { targets };
  };
  const driftLimits = Object.keys(envelope.targets).flatMap((id) => {
    const limits = getToolLimits(envelope, id);
    return limits ? [[id, { ...limits, min_gap_s: 0, change_max: limits.step_max, change_period_s: 30 }] as const] : [];
  });
  const [x = 0, y = 0, z = 0] = points.slice(3 * (description.tool?.point ?? 0));
  const zones: Envelope["zones"] = {
    ...envelope.zones,
    fuzz_ball: { keep: "out", sphere: { center: [x + 0.12, y + 0.16, z], radius: 0.05 } },
    fuzz_box: { keep: "out", box: { min: [x - 0.05, y - 0.3, z - 0.1], max: [x + 0.2, y - 0.18, z + 0.1] } },
    fuzz_wall: { keep: "in", plane: { point: [x + 0.2, y, z], normal: [-1, 0, 0] } },
  };
  const computeExtent = (axis: number): [number, number] => {
    const coordinates = points.filter((_, index) => index % 3 === axis);
    return [Math.min(...coordinates) - SMALL_WORKSPACE_M, Math.max(...coordinates) + SMALL_WORKSPACE_M];
  };

  const changes: Record<string, Partial<Envelope>> = {
    "its own envelope": {},
    "narrower ranges": mapJointLimits(({ pos_min, pos_max }, joint) => ({
      pos_min: interpolate(pos[joint] as number, pos_min, 0.4),
      pos_max: interpolate(pos[joint] as number, pos_max, 0.4),
    })),
    "lower force limits": mapJointLimits(({ force_max }, joint) => ({
      force_max: interpolate(Math.abs(force[joint] ?? 0), force_max, 0.15),
    })),
    "a tighter tolerance": mapJointLimits(() => ({ tolerance: description.tolerance / 8 })),
    "a small workspace": { workspace: { x: computeExtent(0), y: computeExtent(1), z: computeExtent(2) } },
    "a short episode": { episode: { max_sim_time_s: SHORT_EPISODE_S, max_steps: 10 * max_steps } },
    "an episode of few steps": { episode: { max_sim_time_s: 10 * SHORT_EPISODE_S, max_steps } },
    "one move in 2 s": { rate: { max_commands_per_s: 0.5 } },
    "gentler motion": { ...mapJointLimits(({ vel_max }) => ({ acc_max: vel_max })), tool_speed_max: 0.3 },
    "zones around the tool": { zones },
    "more clearance": { clearance: { ...envelope.clearance, min: (envelope.clearance?.min ?? 0) + 0.04 } },
    "a cap on drift": { targets: { ...envelope.targets, ...Object.fromEntries(driftLimits) } },
  };

  return Object.entries(changes)
    .map(([label, change]) => ({ label, value: { ...envelope, ...change } }))
    .filter(({ value }, index) => index === 0 || !isDeepStrictEqual(value, envelope));
}

/** `envelope` with one range narrowed to exclude `rest`, which forces a recovery. Undefined near `home`. */
export function buildExcludingEnvelope({ envelope, description }: VariantBase, home: Snapshot, rest: Snapshot) {
  const { joints, tolerance } = description;
  for (const [joint, { id, drive }] of joints.entries()) {
    const [from, to] = [home, rest].map(({ readings }) => readings.pos[joint]) as [number, number];
    const limits = getJointLimits(envelope, id);
    if (!limits || drive !== "servo" || !(Math.abs(to - from) > 10 * tolerance)) continue;

    const narrowed = { ...limits, [to > from ? "pos_max" : "pos_min"]: interpolate(from, to, 0.8) };
    const targets = { ...envelope.targets, [id]: narrowed };
    return { label: `a range that excludes the position of ${id}`, value: { ...envelope, targets } };
  }
  return undefined;
}

export function interpolate(from: number, to: number, fraction: number): number {
  return from + (to - from) * fraction;
}

/** Wraps `index`, so that a scenario is valid for any cell. */
export function pickItem<Item>(items: readonly Item[], index: number): Item {
  return items[index % items.length] as Item;
}
