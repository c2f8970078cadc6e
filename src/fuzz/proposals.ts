import { SAFE_TEXTS, UNSAFE_TEXTS } from "./identities.js";
import { buildMove, type Input, listTargets, type MoveChoice, type SourceView } from "./moves.js";
import { pickItem } from "./variants.js";

export const MOVE_OPTIONS = [
  "none",
  "key",
  "reason",
  "preview only",
  "quoted",
  "wide window, early deadline",
  "narrow window",
  "window on speed",
] as const;

export function buildValidMove(
  view: SourceView,
  choice: MoveChoice,
  option: (typeof MOVE_OPTIONS)[number],
  key: string,
): Input {
  const move = buildMove(view, choice);
  const { target, unit, current } = pickItem(listTargets(view), choice.target);
  const value = (move.value as number | undefined) ?? current;
  const { rest, description } = view.state;

  const addOutcome = (quantity: string, lo: number, hi: number, delayS: number) => ({
    ...move,
    expected_outcome: {
      entity: target,
      quantity,
      lo,
      hi,
      unit: quantity === "vel" ? `${unit}/s` : unit,
      by_sim_time_s: rest.step * description.step_s + delayS,
    },
  });

  switch (option) {
    case "none":
      return move;
    case "key":
      return { ...move, idempotency_key: key };
    case "reason":
      return { ...move, reason: pickItem(SAFE_TEXTS, choice.place), trace_id: key };
    case "preview only":
      return { ...move, preview_only: true };
    case "quoted":
      return Object.fromEntries(
        Object.entries(move).map(([name, part]) => [name, typeof part === "string" ? part : JSON.stringify(part)]),
      );
    case "wide window, early deadline":
      return addOutcome("pos", -1e9, 1e9, description.step_s * 1.5);
    case "narrow window":
      return addOutcome("pos", value - 0.02, value + 0.02, 1 + (choice.place % 7));
    case "window on speed":
      return addOutcome("vel", -0.1, 0.1, 0.2 + (choice.place % 5));
  }
}

export const MOVE_DEFECTS = [
  "range",
  "unit",
  "value",
  "key",
  "target",
  "command",
  "reason",
  "outcome",
  "shape",
] as const;

/** A move that must be refused in every state. */
export function buildInvalidMove(
  view: SourceView,
  choice: MoveChoice,
  defect: (typeof MOVE_DEFECTS)[number],
  variant: number,
): Input {
  const move = buildMove(view, { ...choice, style: "near" });
  const { target, unit, lo, hi } = pickItem(listTargets(view), choice.target);
  const pickVariant = <Item>(...items: Item[]) => pickItem(items, variant);
  const duplicate = { target, value: move.value, unit };
  const outcome = { entity: target, quantity: "pos", lo: -1e9, hi: 1e9, unit, by_sim_time_s: 1 };

  switch (defect) {
    case "range":
      return { ...move, value: pickVariant(hi + 1e-9, lo - 1e-9, hi + 45, -1e308) };
    case "unit":
      return { ...move, unit: pickVariant("deg", "mm", unit.toUpperCase(), "N", "", "rad\n") };
    case "value":
      return {
        ...move,
        value: pickVariant<unknown>(NaN, Infinity, "", null, true, "0,5", [0], "1e999"),
      };
    case "key":
      return { ...move, [pickVariant("force", "approved", "requested_by", ...UNSAFE_TEXTS)]: true };
    case "target":
      return { ...move, target: pickVariant("nothing", "constructor", "__proto__", `${target} `, ...UNSAFE_TEXTS) };
    case "command":
      return { ...move, command: pickVariant("set_torque", "approve", "toString", "recover") };
    case "reason":
      return { ...move, reason: pickVariant(...UNSAFE_TEXTS) };
    case "outcome": {
      const change = pickVariant<Input>(
        { entity: "nothing" },
        { by_sim_time_s: 0 },
        { by_sim_time_s: 1e300 },
        { unit: "kg" },
      );
      return { ...move, expected_outcome: { ...outcome, ...change } };
    }
    case "shape":
      return pickVariant<Input>(
        {},
        { ...move, value: undefined },
        { targets: [] },
        { targets: [duplicate, duplicate] },
        { steps: [move, {}] },
      );
  }
}
