// Writes models/joint-states.mcap, the ros2 adapter's offline mock: two minutes of three joints oscillating.
// After `npm run build`: node dist/scripts/make-sample-recording.js
import { fileURLToPath } from "node:url";
import lz4 from "lz4js";
import { encodeJointState, writeMcap } from "../bench/recordings.js";

const JOINTS = [
  { name: "shoulder", amplitude: 0.8, period_s: 12 },
  { name: "elbow", amplitude: 0.5, period_s: 8 },
  { name: "wrist", amplitude: 1.2, period_s: 5 },
];

// Single precision, as many drivers give, which also compresses well.
const messages = Array.from({ length: 1201 }, (_, index) => {
  const at_s = index / 10;
  const computeFrequency = ({ period_s }: { period_s: number }) => (2 * Math.PI) / period_s;
  const data = encodeJointState(at_s, {
    name: JOINTS.map(({ name }) => name),
    position: JOINTS.map((joint) => Math.fround(joint.amplitude * Math.sin(computeFrequency(joint) * at_s))),
    velocity: JOINTS.map((joint) =>
      Math.fround(joint.amplitude * computeFrequency(joint) * Math.cos(computeFrequency(joint) * at_s)),
    ),
  });
  return { at_s, data };
});

await writeMcap(fileURLToPath(new URL("../../models/joint-states.mcap", import.meta.url)), messages, {
  compressChunk: (chunk) => ({ compression: "lz4", compressedData: lz4.compress(chunk) }),
});
