import { open } from "node:fs/promises";
import { CdrWriter } from "@foxglove/cdr";
import { McapWriter, type McapWriterOptions } from "@mcap/core";
import { JOINT_STATE_TYPE } from "../adapters/ros2/joint-state.js";

const SEPARATOR = "=".repeat(80);
const DEFINITION = [
  "std_msgs/Header header\nstring[] name\nfloat64[] position\nfloat64[] velocity\nfloat64[] effort",
  "MSG: std_msgs/Header\nbuiltin_interfaces/Time stamp\nstring frame_id",
  "MSG: builtin_interfaces/Time\nint32 sec\nuint32 nanosec\n",
].join(`\n${SEPARATOR}\n`);

export interface RecordedMessage {
  /** When it was recorded. */
  at_s: number;
  data: Uint8Array;
  topic?: string;
  type?: string;
}

export interface JointValues {
  name: string[];
  position?: number[];
  velocity?: number[];
  effort?: number[];
}

export function encodeJointState(
  stampS: number,
  { name, position = [], velocity = [], effort = [] }: JointValues,
): Uint8Array {
  const writer = new CdrWriter();
  const stampNs = Math.round(stampS * 1e9);
  writer
    .int32(Math.floor(stampNs / 1e9))
    .uint32(stampNs % 1e9)
    .string("");

  writer.sequenceLength(name.length);
  for (const jointName of name) writer.string(jointName);
  for (const values of [position, velocity, effort]) {
    writer.sequenceLength(values.length);
    for (const value of values) writer.float64(value);
  }
  return writer.data;
}

/** Writes a recording with MCAP's own writer, a message at a time. */
export async function writeMcap(
  path: string,
  messages: Iterable<RecordedMessage>,
  options: Partial<McapWriterOptions> = {},
) {
  const file = await open(path, "w");
  let written = 0n;
  const write = async (bytes: Uint8Array) => {
    await file.writeFile(bytes);
    written += BigInt(bytes.length);
  };

  const writer = new McapWriter({ ...options, writable: { write, position: () => written } });
  await writer.start({ profile: "ros2", library: "holdpoint" });

  const channels = new Map<string, number>();
  for (const { at_s, data, topic = "/joint_states", type = JOINT_STATE_TYPE } of messages) {
    if (!channels.has(topic)) {
      const definition = Buffer.from(type === JOINT_STATE_TYPE ? DEFINITION : "");
      const schemaId = await writer.registerSchema({ name: type, encoding: "ros2msg", data: definition });
      channels.set(
        topic,
        await writer.registerChannel({ schemaId, topic, messageEncoding: "cdr", metadata: new Map() }),
      );
    }
    const time = BigInt(Math.round(at_s * 1e9));
    await writer.addMessage({
      channelId: channels.get(topic) as number,
      sequence: 0,
      logTime: time,
      publishTime: time,
      data,
    });
  }

  await writer.end();
  await file.close();
}
