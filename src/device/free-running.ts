import type { Adapter } from "./device.js";
import type { Model } from "./model.js";

/** Makes an observe-only source of `adapter` free-running. Otherwise its time advances only during moves. */
export function enableFreeRunning(adapter: Adapter): Adapter {
  const removeFreeRunningOption = ({ options: { free_running: _, ...options }, ...model }: Model): Model => ({
    ...model,
    options,
  });
  const { openVisualScene: scene } = adapter;

  return {
    async pack(source) {
      const model = await adapter.pack(source);
      return source.observe_only ? { ...model, options: { ...model.options, free_running: true } } : model;
    },

    async open(model, ...versions) {
      const device = await adapter.open(removeFreeRunningOption(model), ...versions);
      if (!model.options.free_running) return device;
      return {
        description: { ...device.description, free_running: true },
        createSimulator: () => device.createSimulator(),
      };
    },

    openVisualScene: scene && ((model) => scene(removeFreeRunningOption(model))),
  };
}
