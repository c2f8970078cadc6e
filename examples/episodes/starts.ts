import { createHash } from "node:crypto";

/** An episode's initial state: the part's position in metres and the `shoulder_pan` angle in radians. */
export interface Start {
  part: [x: number, y: number];
  shoulder_pan: number;
}

/** Deterministic in `seed` on every platform. */
export function generateStart(seed: number): Start {
  const bytes = createHash("sha256").update(String(seed)).digest();
  const sampleUniform = (index: number, low: number, high: number) =>
    Math.round(1000 * (low + ((high - low) * bytes.readUInt16BE(2 * index)) / 0xffff)) / 1000;

  return { part: [sampleUniform(0, 0.42, 0.6), sampleUniform(1, 0, 0.25)], shoulder_pan: sampleUniform(2, -0.5, 0) };
}
