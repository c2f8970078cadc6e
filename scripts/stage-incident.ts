import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { OperatorClient, RefusedError } from "../src/client/operator-client.js";
import type { Arguments } from "../src/protocol/requests.js";

const CLI_PATH = resolveProjectPath("dist/src/cli/main.js");

type Move = Arguments<"propose">;
export type Operators = ReturnType<typeof connectOperators>;

interface ServerOptions {
  cell: string;
  data: string;
  tokens: { ana: string; ben: string };
}

interface IncidentOptions extends Omit<ServerOptions, "tokens"> {
  /** It starts at `home` and may turn by 0.4 rad, but not by `too_far`. */
  joint: string;
  home?: number;
  too_far: number;
  /** Runs after the incident. */
  runExtraMoves?(operators: Operators): Promise<void>;
}

export function resolveProjectPath(path: string): string {
  return fileURLToPath(new URL(path, import.meta.resolve("holdpoint/package.json")));
}

/** Runs the built command to its end, and returns its stdout. */
export function runHoldpoint(...args: string[]): string {
  return execFileSync(process.execPath, [CLI_PATH, ...args], { encoding: "utf8" }).trim();
}

/**
 * Runs a real `holdpoint up` through an incident on the source `arm`: refusals, a decline, a verified move, a push that
 * the monitor stops, a person's stop in mid-move, a `kill -9` in mid-move, and a move after the restart.
 */
export async function stageIncident({ cell, data, joint, home = 0, too_far, runExtraMoves }: IncidentOptions) {
  const createToken = (id: string) => runHoldpoint("token", "add", id, "--data", data);
  const tokens = { ana: createToken("person:ana"), ben: createToken("person:ben") };
  const buildMove = (delta: number, rest?: Move): Move => ({
    source: "arm",
    targets: [{ target: joint, value: home + delta, unit: "rad" }],
    ...rest,
  });
  const arm = { source: "arm" };

  const pushed = await withServer(
    { cell, data, tokens },
    "SIGKILL",
    async ({ ana, ben, proposeMove, startMoveAndWait, runMove }) => {
      await ben.observe(arm);
      await assertRefused(ben.propose(buildMove(45)), "range");
      await assertRefused(ben.propose(buildMove(too_far)), "workspace");
      await ana.decline({ proposal_id: (await proposeMove(buildMove(0.1))).proposal_id, note: "Not that way." });
      await runMove(buildMove(0.3, { reason: "Line up with the tray." }), "verified");

      await ana.disturb({ ...arm, joint, torque: 400, after_s: 0.25, duration_s: 0.05 });
      await ben.observe(arm);
      const pushed = await runMove(buildMove(0), "stopped");
      await ana.clear(arm);
      await ana.reset(arm);

      const stopped = await startMoveAndWait(buildMove(0.4, { speed: 0.05 }));
      await ben.stop({ ...arm, reason: "Someone is in the cell." });
      await ana.apply(stopped);
      await ana.clear(arm);
      await startMoveAndWait(buildMove(-0.3, { speed: 0.05 }));
      return pushed;
    },
  );

  await withServer({ cell, data, tokens }, "SIGTERM", async (operators) => {
    for (const { id } of (await operators.ana.status()).sources) await operators.ana.clear({ source: id });
    await operators.runMove(buildMove(0), "verified");
    await runExtraMoves?.(operators);
  });
  return { pushed, tokens };
}

async function withServer<Result>(
  { cell, data, tokens }: ServerOptions,
  exitSignal: NodeJS.Signals,
  callback: (operators: Operators) => Promise<Result>,
) {
  const flags = ["--data", data, "--port", "0", "--pace", "2", "--json"];
  const child = spawn(process.execPath, [CLI_PATH, "up", cell, ...flags], { stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");

  try {
    const [line] = await Promise.race([once(createInterface(child.stdout), "line"), closed]);
    if (typeof line !== "string") throw new Error("holdpoint up ended before it was ready.");
    return await callback(connectOperators(JSON.parse(line).url, tokens));
  } finally {
    child.kill(exitSignal);
    await closed;
  }
}

/** Ben proposes and Ana approves. */
function connectOperators(url: string, tokens: ServerOptions["tokens"]) {
  const ana = new OperatorClient({ url, token: tokens.ana });
  const ben = new OperatorClient({ url, token: tokens.ben });

  const proposeMove = async (args: Move) => {
    const { proposal, digest } = await ben.propose(args);
    if (!proposal || !digest) throw new Error("It was only previewed.");
    return { proposal_id: proposal.proposal_id, digest };
  };

  const approveMove = async (args: Move) => {
    const approval = await proposeMove(args);
    await ana.approve(approval);
    return approval.proposal_id;
  };

  /** Resolves once some of the move is in the log. */
  const startMoveAndWait = async (args: Move) => {
    const readSimTimeS = async () => (await ana.observe({ source: args.source })).sim_time_s;
    const before = await readSimTimeS();
    const id = await approveMove(args);
    while ((await readSimTimeS()) < before + 0.3) await setTimeout(20);
    return id;
  };

  const runMove = async (args: Move, expected: string) => {
    const id = await approveMove(args);
    const { state } = await ana.apply(id);
    if (state !== expected) throw new Error(`${id} ended ${state}, not ${expected}: ${(await ana.show(id)).message}`);
    return id;
  };
  return { ana, ben, proposeMove, startMoveAndWait, runMove };
}

async function assertRefused(call: Promise<unknown>, code: string) {
  const outcome = await call.then(
    () => "a proposal",
    (error: Error) => error,
  );
  if (!(outcome instanceof RefusedError) || outcome.code !== code) {
    throw new Error(`Expected a refusal as ${code}, and got: ${outcome}`);
  }
}
