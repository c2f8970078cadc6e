/** The same operations on each transport. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Gate } from "../../src/bridge/gate.js";
import { AgentClient } from "../../src/client/agent-client.js";
import { OperatorClient } from "../../src/client/operator-client.js";
import type { Arguments } from "../../src/protocol/requests.js";
import { CLI_PATH } from "../files.js";
import { AGENT, PERSON, runVerifiedMove, unwrapAnswer } from "../moves.js";

type Move = Arguments<"propose">;

export interface Transport {
  /** Of every source. */
  list(): Promise<unknown>;
  observe(source: string): Promise<unknown>;
  /** Proposes, approves and waits until it is verified. */
  move(args: Move): Promise<unknown>;
  /** Stops a source at rest, and clears the stop. Agents cannot. */
  stop?(source: string): Promise<unknown>;
}

export interface Access {
  url: string;
  tokens: Record<"agent:bench" | "person:proposer" | "person:approver", string>;
}

export function createLibraryTransport(gate: Gate): Transport {
  return {
    list: async () => unwrapAnswer(await gate.status(PERSON)),
    observe: async (source) => unwrapAnswer(await gate.observe(AGENT, { source })),
    move: (args) => runVerifiedMove(gate, args),
    async stop(source) {
      unwrapAnswer(await gate.stop(PERSON, { source }));
      unwrapAnswer(await gate.clear(PERSON, { source }));
    },
  };
}

export function createV1Transport({ url, tokens }: Access): Transport {
  const proposer = new OperatorClient({ url, token: tokens["person:proposer"] });
  const approver = new OperatorClient({ url, token: tokens["person:approver"] });

  return {
    list: () => approver.status(),
    observe: (source) => proposer.observe({ source }),
    move: async (args) => assertVerified(await approver.apply(await approve(approver, proposer.propose(args)))),
    stop: (source) => approver.stop({ source }).then(() => approver.clear({ source })),
  };
}

/** The approval goes through `/v1`. */
export function createMcpTransport({ url, tokens }: Access): Transport {
  const agent = new AgentClient({ url, token: tokens["agent:bench"] });
  const approver = new OperatorClient({ url, token: tokens["person:approver"] });

  return {
    list: () => agent.sources(),
    observe: (source) => agent.observe({ source }),
    move: async (args) => assertVerified(await agent.ended(await approve(approver, agent.propose(args)))),
  };
}

/** Each command is a whole process, and throws unless it exits with 0. */
export function createCliTransport({ url, tokens }: Access): Transport {
  const runCli = async (by: keyof Access["tokens"], ...args: string[]) => {
    const env = { ...process.env, HOLDPOINT_URL: url, HOLDPOINT_TOKEN: tokens[by] };
    return (await promisify(execFile)(process.execPath, [CLI_PATH, ...args], { env })).stdout;
  };

  return {
    list: () => runCli("person:approver", "status"),
    observe: (source) => runCli("person:proposer", "observe", "--source", source),
    async move({ source, target, value }) {
      const output = await runCli(
        "person:proposer",
        "propose",
        `${target}=${value}`,
        "--source",
        `${source}`,
        "--json",
      );
      await runCli("person:approver", "approve", JSON.parse(output).proposal.proposal_id, "--yes");
    },
    async stop(source) {
      for (const command of ["stop", "clear"]) await runCli("person:approver", command, "--source", source);
    },
  };
}

async function approve(approver: OperatorClient, proposing: ReturnType<OperatorClient["propose"]>): Promise<string> {
  const { proposal, digest } = await proposing;
  const proposal_id = proposal?.proposal_id as string;
  await approver.approve({ proposal_id, digest: digest as string });
  return proposal_id;
}

function assertVerified({ state, message }: { state: string; message: string | null }): void {
  if (state !== "verified") throw new Error(`a move was not verified: ${message}`);
}
