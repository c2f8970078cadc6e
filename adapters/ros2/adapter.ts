import type { Adapter } from "../../src/device/device.js";
import { parseOptions } from "../../src/device/options.js";
import { Options } from "./options.js";

/** `sensor_msgs/msg/JointState` from a rosbag2 recording or a rosbridge server. Read-only. */
export const ros2Adapter: Adapter = {
  async pack(source) {
    const options = parseOptions(Options, source);
    return /^wss?:\/\//.test(source.model)
      ? (await import("./live.js")).packLive(source.model, options)
      : (await import("./recording.js")).packRecording(source, options);
  },

  async open(model) {
    return model.local?.url
      ? (await import("./live.js")).openLive(model)
      : (await import("./playback.js")).openRecording(model);
  },
};
