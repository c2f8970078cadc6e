import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { REPLIES } from "../../src/protocol/replies.js";
import { buildArmEnvelope, buildArmSource, buildJointMove, writeCell } from "../support/cells.js";
import { runMove, type Server, startServer } from "../support/server.js";
import { buildErrorReply, buildJsonHeaders, sendRawRequest } from "../support/server-http.js";
import { readDataDirectoryEvents } from "../support/server-log.js";

const SHA256 = expect.stringMatching(/^[0-9a-f]{64}$/);

describe("/v1 on one source", () => {
  let server: Server;

  beforeAll(async () => {
    server = await startServer();
  });
  beforeEach(async () => {
    await server.ana.clear();
    await server.ana.reset();
  });

  async function submitProposal(value = 0.3) {
    const { proposal, digest } = await server.ben.propose(buildJointMove(value));
    return { proposal_id: proposal.proposal_id, digest };
  }
  const postBody = (route: string, body: string | Buffer, headers = {}) =>
    sendRawRequest(
      `${server.url}/v1/${route}`,
      { headers: { ...buildJsonHeaders(server.tokens.ana), ...headers } },
      body,
    );

  test("pending lists proposals with their digests, oldest first, and each can be read alone", async () => {
    const submitted = [await submitProposal(0.1), await submitProposal(0.2)];

    expect(await server.requestV1("pending")).toMatchObject({ status: 200, body: { pending: submitted } });
    expect(await server.requestV1(`proposals/${submitted[1].proposal_id}`)).toMatchObject({
      status: 200,
      body: { ...submitted[1], params: { value: 0.2, unit: "rad" }, state: "proposed", code: null },
    });
  });

  test("approve runs the move, and apply reports it without running it again", async () => {
    const { proposal_id, digest } = await submitProposal();
    expect(await server.requestV1("apply", { proposal_id })).toMatchObject(buildErrorReply(409, "approval"));

    expect(await server.requestV1("approve", { proposal_id, digest })).toMatchObject({
      status: 200,
      body: { approved: true, approver: "person:ana", digest },
    });

    const applied = await server.requestV1("apply", { proposal_id });
    const { step, observation_id } = await server.ana.observe();
    expect(applied.body).toMatchObject({ proposal_id, state: "verified", outcome_ok: true, observation_id });
    expect(applied.body).toMatchObject({ proposal_digest: digest, envelope_digest: SHA256 });

    expect(await server.requestV1("apply", { proposal_id })).toEqual(applied);
    expect(await server.requestV1("approve", { proposal_id, digest })).toMatchObject(buildErrorReply(409, "approval"));
    expect((await server.ana.observe()).step).toBe(step);
  });

  test("another proposal's digest, or one's own proposal, is not approved", async () => {
    const [a, b] = [await submitProposal(0.1), await submitProposal(0.2)];

    expect(await server.requestV1("approve", { ...a, digest: b.digest })).toMatchObject(
      buildErrorReply(409, "digest_mismatch"),
    );
    expect(await server.requestV1("approve", a, server.tokens.ben)).toMatchObject(
      buildErrorReply(409, "self_approval"),
    );
    expect((await server.ana.observe()).step).toBe(0);
  });

  test("decline ends a proposal with its note", async () => {
    const { proposal_id } = await submitProposal();

    expect((await server.requestV1("decline", { proposal_id, note: "Not now" })).body).toMatchObject({
      declined: true,
    });
    expect(await server.ana.show(proposal_id)).toMatchObject({ state: "refused", code: "declined", note: "Not now" });
    expect(await server.requestV1("apply", { proposal_id })).toMatchObject(buildErrorReply(409, "declined"));
  });

  test.each(["{}", ""])("stop and clear-stop work with the body %j, and 423 is the answer between", async (body) => {
    const waiting = await submitProposal();

    expect(await postBody("stop", body)).toMatchObject({
      status: 200,
      body: { stopped: true, held: true, recorded: true },
    });
    expect(await server.requestV1("approve", waiting)).toMatchObject(buildErrorReply(423, "stopped"));
    expect(await server.requestV1("apply", { proposal_id: waiting.proposal_id })).toMatchObject(
      buildErrorReply(423, "stopped"),
    );
    expect(await postBody("clear-stop", body)).toMatchObject({ status: 200, body: { stopped: false } });
    expect((await server.requestV1("approve", waiting)).status).toBe(200);
    await server.ana.apply(waiting.proposal_id);
  });

  test("a clear that names an earlier stop releases nothing", async () => {
    const { stop_id } = await server.ana.stop();
    await server.ben.stop();

    expect(await server.requestV1("clear-stop", { stop_id })).toMatchObject(buildErrorReply(409, "stop_mismatch"));
    expect((await server.ana.observe()).stopped).toBe(true);
  });

  test("a disturbance that the preview did not include stops the move and latches", async () => {
    await server.ana.disturb({ force: [0, 0, -40], after_s: 0.2 });

    expect(await runMove(server, buildJointMove(0.3))).toMatchObject({
      state: "stopped",
      outcome_ok: false,
      code: "vel",
    });
    expect((await server.ana.status()).sources).toMatchObject([{ stopped: true, stops: [{ by: "monitor" }] }]);
  });

  test("each reply matches its published schema", async () => {
    const { ana, ben } = server;
    const proposed = await ben.propose(buildJointMove(0.1));
    const { proposal_id } = proposed.proposal;

    const replies = {
      propose: proposed,
      sources: await ana.sources(),
      envelope: await ana.envelope(),
      pending: await ana.pending(),
      decline: await ana.decline({ proposal_id: (await submitProposal()).proposal_id }),
      approve: await ana.approve({ proposal_id, digest: proposed.digest }),
      apply: await ana.apply(proposal_id),
      show: await ana.show(proposal_id),
      observe: await ana.observe({ proposal_id }),
      disturb: await ana.disturb({ payload_kg: 1 }),
      stop: await ana.stop(),
      status: await ana.status(),
      clear: await ana.clear(),
      reset: await ana.reset(),
    };
    for (const [kind, reply] of Object.entries(replies)) expect(REPLIES[kind].parse(reply), kind).toEqual(reply);
  });

  test("bad requests get a coded error and change nothing", async () => {
    const waiting = await submitProposal();
    const captureState = async () => [await server.ana.observe(), await server.ana.pending()];
    const before = await captureState();

    const nested = `{"reason":${"[".repeat(30_000)}${"]".repeat(30_000)}}`;
    const cases = [
      [400, "bad_arguments", "approve", "{"],
      [400, "bad_arguments", "approve", "[]"],
      [400, "bad_arguments", "approve", "null"],
      [400, "bad_arguments", "approve", Buffer.from([0x22, 0xff, 0x22])],
      [400, "bad_arguments", "approve", JSON.stringify({ proposal_id: waiting.proposal_id })],
      [400, "bad_arguments", "approve", JSON.stringify({ ...waiting, approver: "person:ben" })],
      [400, "invalid_value", "approve", JSON.stringify({ ...waiting, proposal_id: "1 OR 1=1" })],
      [400, "invalid_value", "propose", JSON.stringify(buildJointMove(7)).replace("7", "1e999")],
      [400, "invalid_value", "propose", nested],
      [400, "bad_arguments", "disturb", "{}"],
      [400, "invalid_value", "disturb", '{"force":[0,0,1],"link":"tail"}'],
      [404, "not_found", "approve", JSON.stringify({ ...waiting, proposal_id: "prop_00019999" })],
      [404, "not_found", "apply", '{"proposal_id":"prop_000001"}'],
      [404, "not_found", "reset", '{"source":"leg"}'],
      [404, "not_found", "launch", "{}"],
      [413, "too_large", "approve", JSON.stringify({ ...waiting, padding: "x".repeat(70_000) })],
      [422, "range", "propose", JSON.stringify(buildJointMove(45))],
      [422, "workspace", "propose", JSON.stringify(buildJointMove(1.2))],
    ] as const;
    for (const [status, code, route, body] of cases) {
      const reply = await postBody(route, body);
      expect(reply, `${route} ${body.slice(0, 80)}`).toMatchObject(buildErrorReply(status, code));
      expect(reply.body.error.message).toMatch(/\w/);
    }
    const asText = await postBody("approve", JSON.stringify(waiting), { "content-type": "text/plain" });
    expect(asText).toMatchObject(buildErrorReply(415, "content_type"));
    expect(await server.requestV1("proposals/prop_00019999")).toMatchObject(buildErrorReply(404, "not_found"));

    expect(await captureState()).toEqual(before);
  });

  test("a refusal is in the log, with who asked, by the time that it is answered", async () => {
    await server.requestV1("propose", buildJointMove(44), server.tokens.ben);

    expect((await readDataDirectoryEvents(server.data)).at(-1)).toMatchObject({
      type: "request_refused",
      by: { id: "person:ben" },
      request: { arguments: { value: 44 } },
      refusal: { code: "range" },
    });
  });
});

describe("/v1 on a cell of several sources", () => {
  let server: Server;

  beforeAll(async () => {
    const buildBuiltinSource = (changes: object) => buildArmSource({ adapter: "builtin", ...changes });
    const cell = writeCell({
      watched: { adapter: "builtin", model: "joint1" },
      advised: buildBuiltinSource({ capability: "recommend" }),
      guarded: buildBuiltinSource({ approvals: 2 }),
      unattended: buildBuiltinSource({ unattended: true }),
      slow: buildBuiltinSource({ envelope: buildArmEnvelope({ rate: { max_commands_per_s: 0.001 } }) }),
    });
    server = await startServer({ cell });
  });

  async function submitProposal(source: string) {
    const carol = await server.createToken("person:carol");
    const { body } = await server.requestV1("propose", buildJointMove(0.3, { source }), carol);
    return { proposal_id: body.proposal.proposal_id, digest: body.digest };
  }

  test("a request must name its source", async () => {
    const reply = await server.requestV1("observation");

    expect(reply).toMatchObject(buildErrorReply(400, "bad_arguments"));
    expect(reply.body.error.message).toContain("watched, advised, guarded, unattended, slow");
  });

  test("a source that only observes takes no proposal", async () => {
    expect(await server.requestV1("propose", buildJointMove(0.1, { source: "watched" }))).toMatchObject(
      buildErrorReply(403, "capability"),
    );
  });

  test("at the recommend level an approval moves nothing", async () => {
    expect(await runMove(server, buildJointMove(0.3, { source: "advised" }))).toMatchObject({ state: "recommended" });
    expect((await server.ana.observe({ source: "advised" })).step).toBe(0);
  });

  test("a source with approvals: 2 waits for a second, different person", async () => {
    const submitted = await submitProposal("guarded");

    expect(await server.ana.approve(submitted)).toMatchObject({ state: "proposed", approvals_missing: 1 });
    expect(await server.requestV1("approve", submitted)).toMatchObject(buildErrorReply(409, "approval"));
    await server.ben.approve(submitted);
    expect((await server.ana.apply(submitted.proposal_id)).state).toBe("verified");
  });

  test("a script approves only where the cell says unattended, and every event there says so", async () => {
    const script = await server.createToken("script:ci");

    expect(await server.requestV1("approve", await submitProposal("guarded"), script)).toMatchObject(
      buildErrorReply(403, "forbidden"),
    );
    expect((await server.requestV1("approve", await submitProposal("unattended"), script)).status).toBe(200);
    for (const { source, unattended } of await readDataDirectoryEvents(server.data))
      expect(!!unattended).toBe(source === "unattended");
  });

  test("apply gives 422 and the envelope's code for a move that was refused after its approval", async () => {
    await runMove(server, buildJointMove(0.1, { source: "slow" }));
    const submitted = await submitProposal("slow");
    await server.ana.approve(submitted);

    expect(await server.requestV1("apply", { proposal_id: submitted.proposal_id })).toMatchObject(
      buildErrorReply(422, "rate"),
    );
  });

  test("a stop that names no source stops all, each with its own id", async () => {
    const { stops } = await server.ana.stop();
    expect(new Set(stops.map(({ stop_id }) => stop_id)).size).toBe(5);

    await server.ana.clear({ source: "advised" });
    const running = (await server.ana.status()).sources.filter(({ stopped }) => !stopped);
    expect(running).toMatchObject([{ id: "advised" }]);
  });
});
