import type { KinematicModel } from "../../adapters/mujoco/kinematic-model.js";
import type { Simulator } from "../device/device.js";
import { type ExemptionReason, ExemptionRules } from "../envelope/exemptions.js";
import type { Description } from "../events/description.js";
import { sanitizeText } from "../events/values.js";

type ListedReason = Exclude<ExemptionReason, "rigid" | "adjacent">;

const REASON_TEXTS: Record<ListedReason, string> = {
  gripper: "both are links of the gripper",
  cell_exclusion: "the cell's `exclude` names them",
  model_exclusion: "both are links of one arm, and the model excludes them",
  home_overlap: "they overlap in the starting pose, and the model filters their contact",
};

/** What the monitor leaves out or approximates. The keys are in the output of `check --json`. */
export interface UncheckedGeometry {
  /** Every pair that is not checked for contact, other than adjacent and rigidly joined links. */
  exempt_pairs: { bodies: [string, string]; reason: ListedReason }[];
  /** The links that have no collision shapes, and are checked by their visual ones. */
  visual_only: string[];
  /** By body, the names of the shapes that are only drawn. An unnamed shape has an empty name. */
  unchecked_shapes: { body: string; shapes: string[] }[];
}

export function findUncheckedGeometry(
  { links }: KinematicModel,
  { scene }: Simulator,
  description: Description,
): UncheckedGeometry {
  const bodies = description.scene?.bodies ?? [];
  const rules = scene && ExemptionRules.forModel(scene.model, bodies);

  // Bodies that can move come first, so the first of each pair is one.
  const exempt_pairs = bodies.flatMap(({ id, role }, body) =>
    bodies.flatMap((other, index) => {
      const reason = role !== "fixed" && index > body ? rules?.findExemption(body, index)?.reason : undefined;
      return reason && reason !== "rigid" && reason !== "adjacent"
        ? [{ bodies: [id, other.id] as [string, string], reason }]
        : [];
    }),
  );

  const drawnLinks = links.filter(({ visualGeoms }) => visualGeoms.length > 0);
  return {
    exempt_pairs,
    visual_only: drawnLinks.filter(({ isVisualOnly }) => isVisualOnly).map(({ id }) => id),
    unchecked_shapes: drawnLinks
      .filter(({ isVisualOnly }) => !isVisualOnly)
      .map(({ id, visualGeoms }) => ({ body: id, shapes: visualGeoms })),
  };
}

export function describeUncheckedGeometry({
  exempt_pairs,
  visual_only,
  unchecked_shapes,
}: UncheckedGeometry): string[] {
  const pairLines = [...Map.groupBy(exempt_pairs, ({ reason }) => reason)].map(
    ([reason, pairs]) =>
      `Not checked for contact, because ${REASON_TEXTS[reason]}: ${pairs.map(({ bodies }) => `[${bodies.join(", ")}]`).join(", ")}`,
  );
  const shapeTexts = unchecked_shapes.map(({ body, shapes }) => {
    const names = shapes.filter(Boolean).map((name) => sanitizeText(name));
    const unnamedCount = shapes.length - names.length;
    return `${body} (${[...names, ...(unnamedCount > 0 ? [`${unnamedCount} unnamed`] : [])].join(", ")})`;
  });

  return [
    ...pairLines,
    ...(visual_only[0]
      ? [`Links with no collision shapes, checked by their visual ones: ${visual_only.join(", ")}`]
      : []),
    ...(shapeTexts[0] ? [`Shapes that are drawn and not checked: ${shapeTexts.join(", ")}`] : []),
  ];
}
