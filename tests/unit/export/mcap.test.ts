import { readFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "@foxglove/rosmsg";
import { MessageReader } from "@foxglove/rosmsg2-serialization";
import { McapIndexedReader } from "@mcap/core";
import { describe, expect, it } from "vitest";
import { parse as parseYaml } from "yaml";
import { createDeviceOpener, openScene } from "../../../src/app/stored-models.js";
import { writeMcap } from "../../../src/export/mcap.js";
import { toRosTokens } from "../../../src/export/ros-recording.js";
import { selectSpans } from "../../../src/queries/selection.js";
import { createTempDirectory } from "../../support/cleanup.js";
import { recordIncident } from "../../support/incident.js";
import { writeFiles } from "../../support/models.js";
import { getObservation, startObserveOnlyHarness } from "../../support/sources.js";

/** Exports, then reads the file back by its index, decoding each message with the schema in the file. */
async function exportTopics(log, selection = {}) {
  const path = join(createTempDirectory(), "out.mcap");
  const file = await open(path, "w");
  const { outcome } = await writeMcap(log, file, selectSpans(log, selection), {
    open: createDeviceOpener(undefined),
    openScene,
  });
  await file.close();
  expect(outcome).toBe("match");

  const bytes = readFileSync(path);
  const read = async (offset, size) => bytes.subarray(Number(offset), Number(offset + size));
  const mcap = await McapIndexedReader.Initialize({ readable: { size: async () => BigInt(bytes.length), read } });

  const topics = {};
  for (const { topic, schemaId, metadata } of mcap.channelsById.values()) {
    const { name, data } = mcap.schemasById.get(schemaId);
    const reader = new MessageReader(parse(Buffer.from(data).toString(), { ros2: true }));
    topics[topic] = { schema: name, metadata, messages: [] };
    for await (const { logTime, data } of mcap.readMessages({ topics: [topic] })) {
      topics[topic].messages.push({ logTime, ...reader.readMessage(data) });
    }
  }
  return topics;
}

const getIntervals = (messages) =>
  new Set(messages.slice(1).map(({ logTime }, index) => logTime - messages[index].logTime));

describe("MCAP", () => {
  it("has joints, poses and events, with a message for every physics step", async () => {
    const { harness, log, verified } = await recordIncident();
    const topics = await exportTopics(log, { proposal: verified.proposal_id });
    const [{ snapshot }] = harness.getEvents("came_to_rest");

    expect(Object.fromEntries(Object.entries(topics).map(([topic, { schema }]) => [topic, schema]))).toEqual({
      "/arm/events": "rcl_interfaces/msg/Log",
      "/arm/joint_states": "sensor_msgs/msg/JointState",
      "/arm/points/ee": "geometry_msgs/msg/PoseStamped",
      "/tf": "tf2_msgs/msg/TFMessage",
    });

    const moving = topics["/arm/joint_states"].messages.slice(-snapshot.step - 1);
    expect(getIntervals(moving)).toEqual(new Set([10_000_000n]));
    expect(moving[0].position[0]).toBe(0);
    expect(moving.at(-1)).toMatchObject({ name: ["joint_1"], position: Float64Array.from(snapshot.readings.pos) });
    expect(Object.values(topics["/arm/points/ee"].messages.at(-1).pose.position)).toEqual(snapshot.readings.points);

    const [{ child_frame_id, transform }] = topics["/tf"].messages.at(-1).transforms;
    expect(child_frame_id).toBe("arm/link_1");
    expect(transform.rotation.y).toBeCloseTo(Math.sin(snapshot.readings.pos[0] / 2));

    const verifiedMessage = topics["/arm/events"].messages.find(({ msg }) => msg.endsWith("verified"));
    expect(verifiedMessage.logTime).toBe(moving.at(-1).logTime);
  });

  it("keeps events in their order through holds and a crash", async () => {
    const { harness, log } = await recordIncident();
    const { messages } = (await exportTopics(log))["/arm/events"];

    expect(messages.map((message) => message.function)).toEqual(
      harness.getEventTypes().filter((type) => type !== "checkpointed"),
    );
    expect(messages.find((message) => message.function === "stop_latched").level).toBe(40);
  });

  it("has valid ROS 2 topics for any id, each with its QoS profile", async () => {
    const model = writeFiles({
      "m.xml": `<mujoco><worldbody><body><joint name="j"/><geom size="1"/><site name="tip.1"/><site name="2nd"/></body>
        </worldbody><sensor><jointpos name="j--pos" joint="j"/></sensor></mujoco>`,
    });
    const harness = await startObserveOnlyHarness({ adapter: "mujoco", model }, { source: "left-arm" });
    await getObservation(harness);
    const topics = await exportTopics(harness.log);

    expect(Object.keys(topics).sort()).toEqual([
      ...["events", "joint_states", "points/id_2nd", "points/tip_1", "sensors/j_pos"].map(
        (name) => `/left_arm/${name}`,
      ),
      "/tf",
    ]);
    for (const { metadata } of Object.values<{ metadata: Map<string, string> }>(topics))
      expect(parseYaml(metadata.get("offered_qos_profiles"))).toMatchObject([{ reliability: 1, durability: 2 }]);
  });

  it("keeps the topics of similar ids distinct", () => {
    const tokens = [...toRosTokens(["left_arm", "left-arm", "left.arm", "left__arm"]).values()];
    expect(new Set(tokens).size).toBe(4);
    expect(tokens).toEqual(["left_arm", ...Array(3).fill(expect.stringMatching(/^left_arm_[0-9a-f]{8}$/))]);
  });

  it("steps through the ticks of a free-running source", async () => {
    const harness = await startObserveOnlyHarness({ adapter: "mujoco", model: "pendulum" });
    await getObservation(harness, 3);
    const { messages } = (await exportTopics(harness.log))["/arm/joint_states"];
    const { step, readings } = harness.state.machine.snapshot;

    expect(messages).toHaveLength(step + 1);
    expect(getIntervals(messages).size).toBe(1);
    expect([...messages.at(-1).position]).toEqual(readings.pos);
  });
});
