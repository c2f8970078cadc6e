import { readFileSync } from "node:fs";
import { type Command, Option } from "commander";
import type { Logger } from "pino";
import { checkExposure, type ListenOptions } from "../../api/listen.js";
import { parseWebhookTarget } from "../../api/webhook.js";
import { startBackgroundTasks } from "../../app/background-tasks.js";
import type { LogLocation } from "../../app/log-reader.js";
import { openCell } from "../../app/open-cell.js";
import type { ProcessLog, RunningOptions } from "../../app/running-cell.js";
import { serveCell } from "../../app/serve.js";
import { createSqliteErrorHandler } from "../../app/sqlite-errors.js";
import { UsageError } from "../../app/usage-error.js";
import { DEMO_CELL } from "../../cell/cell.js";
import { DEFAULT_PORT } from "../../client/operator-client.js";
import { TokenFolder } from "../../identity/token-folder.js";
import {
  addStoreOptions,
  CELL_ARGUMENT,
  createDurableOption,
  createIntegerParser,
  createPaceOption,
  createReplicasOption,
} from "../options.js";
import { createProcessLogger, waitForShutdownSignal } from "../service.js";
import { printLines, quoteShellArgument } from "../terminal/output.js";
import { createWelcomeMessage } from "../terminal/welcome.js";

interface UpOptions extends LogLocation {
  webhook?: string;
  demoAgent?: boolean;
  port: number;
  pace: number | "max";
  host: string;
  publicUrl?: string;
  tlsCert?: string;
  tlsKey?: string;
  json?: boolean;
}

export function defineCommand(command: Command) {
  const webhookHelp = "announce waiting proposals and stops here, signed with HOLDPOINT_WEBHOOK_SECRET";
  addStoreOptions(command, "serve as one node of a cell on NATS, with no data directory")
    .argument(...CELL_ARGUMENT)
    .option("--port <n>", "the port; 0 picks a free one", createIntegerParser(0, 65_535), DEFAULT_PORT)
    .addOption(createPaceOption())
    .option("--host <address>", "the address to listen on; any but loopback needs --public-url", "127.0.0.1")
    .option("--public-url <url>", "the https URL that clients use: this server's, or a TLS proxy's")
    .option("--tls-cert <file>", "serve TLS with this PEM certificate")
    .option("--tls-key <file>", "the certificate's PEM key")
    .addOption(new Option("--webhook <url>", webhookHelp).env("HOLDPOINT_WEBHOOK_URL"))
    .option("--demo-agent", "run a scripted agent in the demo cell, so that there is something to approve")
    .option("--json", 'print one line, {"url": …}, when ready')
    .addOption(createReplicasOption())
    .addOption(createDurableOption())
    .action(runServer);
}

async function runServer(cellPath: string | undefined, options: UpOptions) {
  const { demoAgent, json } = options;
  const webhook = options.webhook
    ? parseWebhookTarget(options.webhook, process.env.HOLDPOINT_WEBHOOK_SECRET)
    : undefined;
  if (demoAgent && cellPath !== undefined) throw new UsageError("--demo-agent knows only the demo cell. Name no cell.");
  const address = parseListenOptions(options);
  const logger = createProcessLogger();
  const shutdown = waitForShutdownSignal();

  // A notice is printed at once: a start that fails later may already have begun the new episode.
  const onNotice: ProcessLog | undefined = json ? undefined : (_, message) => printLines(message);
  const running = await openCellOrNode(cellPath ?? DEMO_CELL, { ...options, onNotice }, logger);
  const { tokens, storeFlag } = running;
  // The listener closes after the cell, so that stops are served until every machine is held.
  await using listeners = new AsyncDisposableStack();
  await using _cell = { [Symbol.asyncDispose]: running.close };
  const { url, close } = await serveCell(running, { ...address, tokens, logger, ownsProcess: true });
  listeners.defer(close);

  if (json) printLines(JSON.stringify({ url }));
  else printLines(...(await createWelcomeMessage(running, url, tokens, storeFlag)));

  listeners.use(startBackgroundTasks(running, { origin: url, logger, webhook, demoAgent }));
  await shutdown;
}

async function openCellOrNode(cell: string, options: UpOptions & RunningOptions, logger: Logger) {
  const { data, pace, nats, onNotice } = options;
  const onTrouble: ProcessLog = (detail, message) => logger.warn(detail, message);

  if (nats === undefined) {
    const handleError = createSqliteErrorHandler(data);
    const running = await openCell(cell, { data, pace, onTrouble, onNotice }).catch(handleError);
    const close = () => running.close().catch(handleError);
    return { ...running, close, tokens: new TokenFolder(data), storeFlag: `--data ${quoteShellArgument(data)}` };
  }

  const { openNode } = await import("../../app/open-node.js");
  const onInfo: ProcessLog = (detail, message) => logger.info(detail, message);
  return { ...(await openNode(cell, { ...options, nats, onTrouble, onInfo })), storeFlag: "--nats URL" };
}

function parseListenOptions({ host, port, publicUrl, tlsCert, tlsKey }: UpOptions): ListenOptions {
  if ((tlsCert === undefined) !== (tlsKey === undefined))
    throw new UsageError("Give --tls-cert and --tls-key together.");
  if (publicUrl !== undefined && !URL.canParse(publicUrl)) throw new UsageError("--public-url is not a URL.");

  const tls = tlsCert && tlsKey ? { cert: readFileSync(tlsCert), key: readFileSync(tlsKey) } : undefined;
  const address = { host, port, tls, publicUrl: publicUrl === undefined ? undefined : new URL(publicUrl) };
  checkExposure(address);
  return address;
}
