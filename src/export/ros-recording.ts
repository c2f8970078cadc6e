import type { FileHandle } from "node:fs/promises";
import rosmsg from "@foxglove/rosmsg";
import common from "@foxglove/rosmsg-msgs-common";
import { MessageWriter } from "@foxglove/rosmsg2-serialization";
import { McapWriter } from "@mcap/core";
import { sha256 } from "../events/digest.js";
import { HOLDPOINT_VERSION } from "../events/version.js";

const DEFINITIONS = (common as unknown as typeof common.default).ros2humble;
const NS_PER_S = 1_000_000_000n;
/** Reliable and volatile, keeping the last 10. Each policy is its integer value in `rmw`. */
const QOS_PROFILES = `- history: 1
  depth: 10
  reliability: 1
  durability: 2
  deadline: {sec: 0, nsec: 0}
  lifespan: {sec: 0, nsec: 0}
  liveliness: 0
  liveliness_lease_duration: {sec: 0, nsec: 0}
  avoid_ros_namespace_conventions: false`;

type RosType = keyof typeof DEFINITIONS;
type Definition = (typeof DEFINITIONS)[RosType];

export function toRosTime(timeNs: bigint): { sec: number; nanosec: number } {
  return { sec: Number(timeNs / NS_PER_S), nanosec: Number(timeNs % NS_PER_S) };
}

/**
 * Maps each id to a distinct token of a ROS 2 name: letters, digits and single underscores, with no leading digit.
 * Where ids reduce to one token, each that had to change gets a suffix from its own hash.
 */
export function toRosTokens(ids: readonly string[]): Map<string, string> {
  const toToken = (id: string) => id.replace(/^\d/, "id_$&").replaceAll(/[^A-Za-z0-9]+/g, "_");
  const idsByToken = Map.groupBy(new Set(ids), toToken);
  return new Map(
    ids.map((id) => {
      const token = toToken(id);
      return [
        id,
        token === id || idsByToken.get(token)?.length === 1 ? token : toToken(`${id}_${sha256(id).slice(0, 8)}`),
      ];
    }),
  );
}

/** An indexed MCAP file of ROS 2 messages. `queueMessage` is synchronous, so the motion loop can call it. */
export class RosRecording {
  messageCount = 0;
  private readonly queue: { topic: string; type: RosType; timeNs: bigint; data: Uint8Array }[] = [];
  private readonly encoders = new Map<RosType, MessageWriter>();
  private readonly schemaIds = new Map<RosType, Promise<number>>();
  private readonly channelIds = new Map<string, Promise<number>>();

  private constructor(private readonly writer: McapWriter) {}

  static async start(file: FileHandle): Promise<RosRecording> {
    let position = 0n;
    const write = async (bytes: Uint8Array) => {
      await file.writeFile(bytes);
      position += BigInt(bytes.length);
    };

    const writer = new McapWriter({ writable: { write, position: () => position } });
    await writer.start({ profile: "ros2", library: `holdpoint ${HOLDPOINT_VERSION}` });
    return new RosRecording(writer);
  }

  queueMessage(topic: string, type: RosType, timeNs: bigint, message: object): void {
    const encoder = this.encoders.getOrInsertComputed(type, () => new MessageWriter(collectDefinitions(type)));
    this.queue.push({ topic, type, timeNs, data: encoder.writeMessage(message) });
  }

  async flush(): Promise<void> {
    for (const { topic, type, timeNs, data } of this.queue.splice(0)) {
      const channelId = await this.channelIds.getOrInsertComputed(topic, () => this.registerChannel(topic, type));
      const sequence = this.messageCount++ >>> 0;
      await this.writer.addMessage({ channelId, sequence, logTime: timeNs, publishTime: timeNs, data });
    }
  }

  async end(): Promise<void> {
    await this.flush();
    await this.writer.end();
  }

  private async registerChannel(topic: string, type: RosType): Promise<number> {
    const data = Buffer.from(rosmsg.stringify(collectDefinitions(type)));
    const schema = { name: type.replace("/", "/msg/"), encoding: "ros2msg", data };
    const schemaId = await this.schemaIds.getOrInsertComputed(type, () => this.writer.registerSchema(schema));
    const metadata = new Map([["offered_qos_profiles", QOS_PROFILES]]);
    return this.writer.registerChannel({ topic, schemaId, messageEncoding: "cdr", metadata });
  }
}

/** Returns `type` and its dependencies. The package uses ROS 1's `time`, which a ROS 2 reader does not know. */
function collectDefinitions(type: RosType, found = new Map<string, Definition>()): Definition[] {
  const definitions = DEFINITIONS[type].definitions.map((field) =>
    field.type === "time" ? { ...field, type: "builtin_interfaces/Time", isComplex: true } : field,
  );
  found.set(type, { name: type, definitions });

  for (const field of definitions) {
    if (field.isComplex && !found.has(field.type)) collectDefinitions(field.type as RosType, found);
  }
  return [...found.values()];
}
