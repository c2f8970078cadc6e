import { describe, expect, it } from "vitest";
import { buildArmSource, buildJointMove, writeCell } from "../../support/cells.js";
import { pollValue, SLOW_PACE, startCluster, startSlowMove } from "../../support/cluster.js";
import { runMove } from "../../support/server.js";

describe("holdpoint adapter", () => {
  it("leaves its source offline while it is down or has another model, and returns to the pose in the log", async () => {
    const cluster = await startCluster();
    const node = await cluster.addNode();
    await expect(node.ben.propose(buildJointMove(0.3))).rejects.toMatchObject({ code: "offline" });

    const wrong = await cluster.startAdapter(["arm"], writeCell({ arm: buildArmSource({ adapter: "builtin" }) }));
    await pollValue(() => node.getSource()).toMatchObject({
      state: "offline",
      trouble: expect.stringContaining("its model is"),
    });
    await wrong.stop();

    const adapter = await cluster.startAdapter(["arm"]);
    await node.waitForState("idle");
    await runMove(node, buildJointMove(0.3));
    const { entities, step } = await node.ana.observe();

    await adapter.stop("SIGKILL");
    await pollValue(() => node.getSource()).toMatchObject({ state: "offline" });
    await adapter.start();
    await node.waitForState("idle");

    expect(await node.ana.observe()).toMatchObject({ entities, step });
    expect(await runMove(node, buildJointMove(0))).toMatchObject({ state: "verified" });
  });

  it("plans and previews two requesters' sequences in turns, as the replay does alone", async () => {
    const cluster = await startCluster();
    const [node] = await Promise.all([cluster.addNode(), cluster.startAdapter(["arm"])]);
    await node.waitForState("idle");

    const steps = [0.3, -0.3].map((value) => buildJointMove(value, { speed: 0.02 }));
    const slow = node.ana.propose({ steps, preview_only: true });
    const { proposal } = await node.ben.propose({ steps: [buildJointMove(0.1), buildJointMove(0)] });
    await node.ana.decline({ proposal_id: proposal.proposal_id });

    expect(await slow).toMatchObject({ status: "previewed" });
    expect(JSON.parse((await cluster.runCli("replay", "--json")).stdout)).toMatchObject({ outcome: "match" });
  });

  it("holds a moving machine on SIGTERM, and after a kill is restored to the last recorded slice", async () => {
    const cluster = await startCluster();
    const [node, adapter] = await Promise.all([cluster.addNode({ pace: SLOW_PACE }), cluster.startAdapter(["arm"])]);
    await node.waitForState("idle");

    const first = await startSlowMove(node);
    expect(await adapter.stop("SIGTERM")).toBe(0);
    expect(await node.ana.apply(first)).toMatchObject({ state: "stopped", code: "shutdown" });

    await adapter.start();
    await node.waitForState("stopped");
    await node.ana.clear();

    const second = await startSlowMove(node);
    await adapter.stop("SIGKILL");
    await adapter.start();
    expect(await node.ana.apply(second)).toMatchObject({ state: "stopped", code: "interrupted" });
    await pollValue(() => node.getSource()).toMatchObject({ state: "stopped", at_rest: true });

    expect(JSON.parse((await cluster.runCli("replay", "--json")).stdout)).toMatchObject({ outcome: "match" });
  });
});
