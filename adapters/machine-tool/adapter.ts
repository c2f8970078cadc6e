import { z } from "zod";
import type { Adapter } from "../../src/device/device.js";
import { ModelError } from "../../src/device/model.js";
import { parseOptions } from "../../src/device/options.js";

const MODEL_ID = "tool-wear";
const Options = z.strictObject({ seed: z.int().min(0).max(0xffff_ffff).default(0) });

/** Machines one part per second with a tool that wears. Its parameters are invented. */
export const machineToolAdapter: Adapter = {
  async pack(source) {
    if (source.model !== "" && source.model !== MODEL_ID) {
      throw new ModelError(`the machine-tool adapter has only the model ${MODEL_ID}, so leave \`model\` out`);
    }
    return { adapter: "machine-tool", id: MODEL_ID, entry: null, files: {}, options: parseOptions(Options, source) };
  },

  async open({ options }) {
    const { MachineToolSimulator, SENSORS } = await import("./simulator.js");
    const { seed } = Options.parse(options);

    return {
      description: {
        simulated: true,
        adapter: "machine-tool",
        adapter_version: "1",
        engine_version: "1",
        seed,
        step_s: 1,
        tolerance: 1e-6,
        joints: [],
        points: [],
        sensors: SENSORS,
        links: [],
        dropped: 0,
        truncated: false,
        free_running: true,
        tools: ["tool_1"],
      },
      createSimulator: () => new MachineToolSimulator(seed),
    };
  },
};
