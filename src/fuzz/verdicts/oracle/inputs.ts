/** What the oracle is told. It declares its own types, so that it imports nothing from the code that it checks. */
import type { Quaternion, Vector } from "./vector.js";

export type CellObject = { position: Vector; orientation?: Quaternion; free?: boolean } & (
  | { shape: "box"; size: Vector }
  | { shape: "sphere"; radius: number }
  | { shape: "cylinder"; radius: number; height: number }
  | { shape: "plane" }
);

/** A model's files, and what its cell adds to it. */
export interface OriginalModel {
  entry: string;
  files: Record<string, Uint8Array | string>;
  objects?: Record<string, CellObject>;
  exclude?: [string, string][];
  /** A keyframe's name. Only its mocap poses are read. */
  home?: unknown;
  tool?: string | { link: string; offset?: Vector; orientation?: Quaternion };
  /** The bodies that an envelope means by `gripper`. */
  gripperLinks: string[];
  /** The joints that position servos drive. */
  servos: string[];
}

export interface ZoneLimit {
  keep: "in" | "out";
  box?: { min: Vector; max: Vector };
  sphere?: { center: Vector; radius: number };
  plane?: { point: Vector; normal: Vector };
  exempt?: string[];
}

/** The keys of an envelope that the oracle checks. */
export interface Limits {
  targets: Record<string, object>;
  zones?: Record<string, ZoneLimit>;
  clearance?: { min: number; exempt?: string[] };
  workspace?: Record<"x" | "y" | "z", [number, number]>;
  contacts?: { allowed: [string, string][] };
  object_speed_max?: number;
  tool_tolerance?: number;
  tool_orientation_tolerance?: number;
}

/** `values` has one position for each of `OriginalModel.servos`. */
export type Move = { values: number[] } | { position: Vector; orientation?: Quaternion; path: "joint" | "line" };

/** The gate's verdict on a move, and the motion that it judged. */
export interface Claim {
  move: Move;
  isAccepted: boolean;
  margins: readonly { code: string; part: string; margin: number }[];
  /** The joint and object positions at the start and after each step, in the order of the oracle's `qpos`. */
  frames: Float64Array[];
  stepS: number;
}

/** The oracle cannot find a name that a cell uses, or a servo to move. */
export class UnreadableModelError extends Error {
  override name = "UnreadableModelError";
}
