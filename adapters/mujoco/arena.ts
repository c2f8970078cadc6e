import type { MainModule, MjModel, MjSpec } from "@mujoco/mujoco";

const KIB = 1024;
const MIB = 1024 * KIB;
/** Each simulator has an arena, and all those of one model share a heap of 2 GB. */
const MAX_ARENA_BYTES = 128 * MIB;

/**
 * Compiles `spec` with an arena, the memory for contacts and constraints, that suits its size. MuJoCo's default grows
 * with the square of that size. `<size memory>` is a minimum, and the older `<size>` limits are ignored.
 */
export function compileWithArena(mujoco: MainModule, spec: MjSpec): MjModel {
  const requestedBytes = Number(spec.memory);
  Object.assign(spec, { memory: MAX_ARENA_BYTES, njmax: -1, nconmax: -1, nstack: -1 });

  const model = mujoco.mj_compile(spec);
  const estimatedBytes = 16 * MIB + 128 * KIB * (model.nv + model.neq) + 64 * KIB * model.ngeom;
  model.narena = Math.min(MAX_ARENA_BYTES, Math.max(requestedBytes, estimatedBytes));
  return model;
}

/** The 32-bit engine cannot parse a `<size memory>` of 2 GB or more. Returns other files unchanged. */
export function limitDeclaredMemory(bytes: Uint8Array): Uint8Array {
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (!file.includes("<size")) return bytes;

  const pattern = /(<size\s[^<>]*\bmemory\s*=\s*["'])\s*(?:\d+[GTPE]|\d{4,}M|\d{7,}K|\d{10,})\s*(?=["'])/g;
  return Buffer.from(
    file.toString("latin1").replaceAll(pattern, (_, prefix) => prefix + MAX_ARENA_BYTES),
    "latin1",
  );
}

export function describeFullArena({ narena }: MjModel): string {
  const remedy = narena < MAX_ARENA_BYTES ? `Set <size memory="${MAX_ARENA_BYTES / MIB}M"/>` : "Simplify the scene";
  return `the contacts and constraints do not fit MuJoCo's arena of ${Math.round(narena / MIB)} MB. ${remedy}`;
}
