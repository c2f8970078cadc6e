import { OperatorClient } from "../../src/client/operator-client.js";
import { TokenFolder } from "../../src/identity/token-folder.js";
import { addToken, identityOf } from "../../src/identity/tokens.js";
import { writeCell } from "./cells.js";
import { createTempDirectory } from "./cleanup.js";
import { runCli, spawnCli } from "./cli.js";

export interface ServerOptions {
  /** A cell's path. By default one source, `arm`, from `armSource()`. */
  cell?: string;
  data?: string;
  pace?: number | "max";
  /** More flags for `up`. */
  args?: string[];
  env?: Record<string, string>;
}

export type Server = Awaited<ReturnType<typeof startServer>>;

/** Runs the built `holdpoint up` on a free port, until clean-up. */
export async function startServer(options: ServerOptions = {}) {
  const { cell = writeCell(), data = createTempDirectory(), pace = "max", args = [], env } = options;

  const createToken = (id: string, role?: "viewer") => addToken(new TokenFolder(data), identityOf(id, role));
  const tokens = {
    ana: await createToken("person:ana"),
    ben: await createToken("person:ben"),
    viewer: await createToken("person:vic", "viewer"),
    agent: await createToken("agent:bot"),
  };

  const up = spawnCli(["up", cell, "--data", data, "--port", "0", "--pace", String(pace), "--json", ...args], { env });
  const url: string = JSON.parse((await up.waitForOutput(/^.*\n/))[0]).url;

  /** Sends a GET to `/v1`, or a POST if `body` is given. */
  const requestV1 = async (route: string, body?: object, token = tokens.ana) => {
    const response = await fetch(`${url}/v1/${route}`, {
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
    return { status: response.status, body: await response.json() };
  };

  return {
    ...up,
    url,
    cell,
    data,
    tokens,
    createToken,
    requestV1,
    ana: new OperatorClient({ url, token: tokens.ana }),
    ben: new OperatorClient({ url, token: tokens.ben }),
    /** Runs a command against this server. */
    runCommand: (command: string[], token = tokens.ana) =>
      runCli(command, { env: { HOLDPOINT_URL: url, HOLDPOINT_TOKEN: token } }),
  };
}

/** Ben proposes and Ana approves. Resolves to the proposal's id once it is approved, perhaps before it has ended. */
export async function startMove({ ana, ben }: Server, proposalArgs: object): Promise<string> {
  const { proposal, digest } = await ben.propose(proposalArgs);
  await ana.approve({ proposal_id: proposal.proposal_id, digest });
  return proposal.proposal_id;
}

/** Resolves to the move's result. */
export async function runMove(server: Server, proposalArgs: object) {
  return server.ana.apply(await startMove(server, proposalArgs));
}
