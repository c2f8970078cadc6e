import { hash } from "node:crypto";
import ln from "@stdlib/math-base-special-ln";
import sincos from "@stdlib/math-base-special-sincos";

const UINT32_RANGE = 0x1_0000_0000;

/**
 * `wear`, `cut` and `gauge` are standard normal; `chip` and `chipSize` are uniform between 0 and 1. They depend only on
 * `seed` and `part`, not on the commands. Avoids `Math.log` and `Math.sin`, which differ between processors.
 */
export function generateNoise(seed: number, part: number) {
  const bytes = hash("sha256", `${seed}:${part}`, "buffer");
  const getUniform = (word: number) => (bytes.readUInt32LE(4 * word) + 0.5) / UINT32_RANGE;

  // The Box–Muller transform.
  const getNormalPair = (word: number) => {
    const radius = Math.sqrt(-2 * ln(getUniform(word)));
    const [sine, cosine] = sincos(2 * Math.PI * getUniform(word + 1)) as [number, number];
    return [radius * sine, radius * cosine] as const;
  };

  const [wear, cut] = getNormalPair(0);
  return { wear, cut, gauge: getNormalPair(2)[0], chip: getUniform(4), chipSize: getUniform(5) };
}
