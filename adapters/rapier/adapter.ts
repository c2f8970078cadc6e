import { z } from "zod";
import type { Adapter } from "../../src/device/device.js";
import { parseOptions } from "../../src/device/options.js";
import { buildReferenceArmScene } from "../../src/device/reference-arm-scene.js";
import { describeReferenceArm, getLinkLengths } from "../../src/device/reference-arms.js";

/** Rapier can cap a motor's torque, in N*m, and cannot measure it. */
const Options = z.strictObject({ force_limit: z.number().positive().max(1e6).default(5) });

/** The reference arms in Rapier's deterministic build. */
export const rapierAdapter: Adapter = {
  async pack(source) {
    getLinkLengths(source.model);
    return { adapter: "rapier", id: source.model, entry: null, files: {}, options: parseOptions(Options, source) };
  },

  openVisualScene: async ({ id }) => buildReferenceArmScene(getLinkLengths(id)),

  async open({ id, options }) {
    const { force_limit } = Options.parse(options);
    const { buildLinks, buildTool, buildWorld, ENGINE_VERSION, JOINT_RANGE, STEP_S } = await import("./arms.js");
    const { RapierSimulator } = await import("./simulator.js");
    const links = buildLinks(id);

    return {
      description: {
        simulated: true,
        adapter: "rapier",
        adapter_version: "1",
        engine_version: ENGINE_VERSION,
        seed: 0,
        step_s: STEP_S,
        tolerance: 0.01,
        ...describeReferenceArm(getLinkLengths(id), { range: JOINT_RANGE, force_limit }),
        unmeasured: ["force"],
        tool: buildTool(links),
      },
      createSimulator: () => new RapierSimulator(links, buildWorld(links, force_limit)),
    };
  },
};
