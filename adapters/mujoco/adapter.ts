import type { Adapter } from "../../src/device/device.js";

/** MJCF and URDF models in the WebAssembly build of MuJoCo. `pack` loads no engine. */
export const mujocoAdapter: Adapter = {
  pack: async (source) => (await import("./pack.js")).packMujoco(source).model,
  open: async (model, ...versions) => (await import("./device.js")).openMujoco(model, ...versions),
  openVisualScene: async (model) => (await import("./visual-scene.js")).openVisualScene(model),
};
