import { describe, expect, it } from "vitest";
import { writeCell } from "../../support/cells.js";
import { runCli } from "../../support/cli.js";
import { pollValue } from "../../support/cluster.js";
import { startRosbridge } from "../../support/rosbridge.js";
import { startServer } from "../../support/server.js";
import { getSensorValues } from "../../support/sources.js";

const ARM = { name: ["elbow", "base"], position: [0.2, 0.1], velocity: [], effort: [null, 3] };
const HAND = { name: ["finger"], position: [0.04], velocity: [0], effort: [] };
const writeLiveCell = (model: string, options: object = {}) => writeCell({ live: { adapter: "ros2", model, options } });

describe("a live ROS 2 feed", () => {
  it("merges publishers, reports a growing age while disconnected, reconnects, and sends nothing but its subscription", async () => {
    const first = await startRosbridge([ARM, HAND]);
    const server = await startServer({ cell: writeLiveCell(first.url, { slides: ["finger"] }) });
    const observeFeed = () => server.ana.observe();

    await pollValue(async () => (await observeFeed()).entities).toMatchObject([
      { id: "base", pos: 0.1, vel: null, force: 3 },
      { id: "elbow", pos: 0.2, vel: null, force: null },
      { id: "finger", pos: 0.04, vel: 0, pos_unit: "m" },
    ]);
    expect(await observeFeed()).toMatchObject({ simulated: false, origin: "unverified" });
    expect(await server.ana.sources()).toMatchObject({ simulated: false, sources: [{ origin: "unverified" }] });
    expect((await server.ana.status()).sources).toMatchObject([{ origin: "unverified" }]);
    for (const noise of ["{", "null", '{"op":"status"}', '{"op":"publish","topic":"/joint_states","msg":{}}'])
      first.send(noise);
    await server.ana.stop();

    await first.close();
    await pollValue(async () => (await observeFeed()).age_s).toBeGreaterThan(0.5);
    expect(getSensorValues(await observeFeed())).toMatchObject({ connected: 0, stamp_s: 12.5 });

    const second = await startRosbridge([{ ...ARM, position: [0.6, 0.5] }], first.port);
    await pollValue(async () => (await observeFeed()).entities[0].pos).toBe(0.5);
    const { entities } = await observeFeed();
    expect(entities[2].age_s).toBeGreaterThan(entities[0].age_s + 0.4);
    await server.kill("SIGTERM");

    const subscription = { op: "subscribe", topic: "/joint_states", type: "sensor_msgs/msg/JointState" };
    expect([...first.received, ...second.received]).toEqual([subscription, subscription, subscription]);

    const replayed = await runCli(["replay", "--data", server.data]);
    expect(replayed.stdout).toContain("It is a feed");
    expect(second.received).toHaveLength(1);
  });

  it("starts without its server only if the cell lists the joints", async () => {
    const closed = await startRosbridge([]);
    await closed.close();
    const { status, stderr } = await runCli(["check", writeLiveCell(closed.url.replace("//", "//ana:secret@"))]);
    expect([status, stderr]).toEqual([
      2,
      expect.stringContaining(`no rosbridge answers at 127.0.0.1:${closed.port} (ECONNREFUSED)`),
    ]);
    expect(stderr).not.toContain("secret");

    const server = await startServer({ cell: writeLiveCell(closed.url, { joints: ["base"] }) });
    expect(await server.ana.observe()).toMatchObject({
      age_s: null,
      entities: [{ id: "base", pos: null, age_s: null }],
    });
    await startRosbridge([ARM], closed.port);
    await pollValue(async () => (await server.ana.observe()).entities).toMatchObject([{ pos: 0.1 }]);
  });
});
