import { z } from "zod";
import type { Adapter } from "../../src/device/device.js";
import { parseOptions } from "../../src/device/options.js";
import { buildReferenceArmScene } from "../../src/device/reference-arm-scene.js";
import { describeReferenceArm, getLinkLengths } from "../../src/device/reference-arms.js";

/** Models of the reference arms that need no physics engine. */
export const builtinAdapter: Adapter = {
  async pack(source) {
    const { model } = source;
    parseOptions(z.strictObject({}), source);
    getLinkLengths(model);
    return { adapter: "builtin", id: model, entry: null, files: {}, options: {} };
  },

  openVisualScene: async ({ id }) => buildReferenceArmScene(getLinkLengths(id)),

  async open({ id }) {
    const { ACCELERATION_CAP, BuiltinSimulator, STEP_S } = await import("./simulator.js");
    const lengths = getLinkLengths(id);

    return {
      description: {
        simulated: true,
        adapter: "builtin",
        adapter_version: "1",
        engine_version: "1",
        seed: 0,
        step_s: STEP_S,
        tolerance: 0.03,
        ...describeReferenceArm(lengths, { range: null, force_limit: ACCELERATION_CAP }),
      },
      createSimulator: () => new BuiltinSimulator(lengths),
    };
  },
};
