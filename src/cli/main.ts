#!/usr/bin/env node
import { setFlagsFromString } from "node:v8";
import { Command, CommanderError } from "commander";
import { redirectConsoleToStderr } from "../app/console-redirect.js";
import { HOLDPOINT_VERSION } from "../events/version.js";
import { printError } from "./terminal/output.js";

/** Summaries by help group and usage. `commands/NAME.ts` exports each command's `defineCommand`. */
const COMMAND_GROUPS = {
  "Set up and serve:": {
    demo: "take a scripted tour: a move refused, one verified, one stopped",
    "up [cell]": "serve a cell to agents (/mcp) and people (the console, /v1)",
    "init <model>": "write a working cell, with a commented envelope, for a model",
    "check <cell>": "validate a cell, its envelopes and its models",
    token: "add, list and revoke tokens; no restart is needed",
    mcp: "serve the four tools over stdio, for a running server (HOLDPOINT_TOKEN)",
    console: "print a one-time link that signs your browser in to the console (HOLDPOINT_TOKEN)",
    backup: "copy the whole log to one file; safe while the server runs",
    "restore <backup>": "put a backup into an empty data directory or broker, with every source stopped",
    "adapter [cell]": "run sources' simulators on this machine, for the nodes on a NATS broker",
    nats: "set up a distributed cell on NATS JetStream",
  },
  "Operate a running server (HOLDPOINT_URL, HOLDPOINT_TOKEN):": {
    status: "show each source's state and stops",
    observe: "show a source's readings",
    pending: "list the proposals that wait for approval",
    "show <proposal>": "show a proposal, its preview and its outcome",
    "propose [target=value...]": "propose a move, for someone else to approve",
    "approve <proposal>": "show a proposal and approve it, which starts the move",
    "decline <proposal>": "decline a proposal",
    stop: "stop every source, or one; needs no approval",
    clear: "show a source's stop and clear it",
    "recover [target=value...]": "propose a slow move back into the envelope, after an incident",
    reset: "put a source back to its starting state, in a new episode",
    disturb: "push or load the machine during this move or the next; previews exclude it",
    "change-tool [tool]": "fit a new tool, which zeroes its wear and its offset",
  },
  "Investigate:": {
    "log [bundle]": "print the log as a timeline",
    "verify [bundle]": "check every hash, transition, checkpoint and model in the log",
    "export [bundle]": "write a bundle that replays anywhere, or MCAP",
    "replay [bundle]": "run the log again, and compare every decision and every state",
    "fuzz [cell]": "test the promises with random requests and faults, on a simulated clock",
  },
  "Check an adapter:": {
    "conform <cell>": "run the conformance suite on a cell's adapters",
    "repeat <cell>": "run each source many times in fresh processes, and check that all give one hash",
  },
};

const program = new Command("holdpoint")
  .description("The gate between AI agents and simulated machines. Simulation only.")
  .version(HOLDPOINT_VERSION)
  .exitOverride()
  .helpCommand(false)
  .addHelpText("after", "\nExit status: 0 fine, 1 a check found something, 2 a bad call or bad input.")
  // Only the selected command's module is loaded, so that `stop` starts quickly.
  // Commander infers the default of a `--no-x` flag before this hook runs, so such a flag must state it.
  .hook("preSubcommand", async (_, command) => {
    // Keeps the young generation small, before imports grow it. Collecting a large one delays a stop by 10 to 30 ms.
    if (command.name() === "up") setFlagsFromString("--semi-space-growth-factor=1");
    (await import(`./commands/${command.name()}.js`)).defineCommand(command);
  });

const usages = new Map<Command, string>();
for (const [group, commands] of Object.entries(COMMAND_GROUPS)) {
  for (const [usage, summary] of Object.entries(commands)) {
    usages.set(program.command(usage.replace(/ .*/, "")).description(summary).helpGroup(group), usage);
  }
}
program.configureHelp({ subcommandTerm: (command) => usages.get(command) as string });

process.stdout.on("error", ({ code, message }: NodeJS.ErrnoException) => {
  // A reader such as `head` may close the pipe early.
  if (code === "EPIPE") process.exit();
  printError(`The output could not be written: ${message}.`);
  process.exit(2);
});
redirectConsoleToStderr();

await program.parseAsync().catch((error) => {
  process.exitCode = reportError(error);
});

/** Prints `error` and returns the exit status. Classes are matched by name, to avoid importing their modules. */
function reportError(error: Error & { status?: number; code?: string }): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  if (error instanceof SuppressedError) return Math.max(reportError(error.suppressed), reportError(error.error));

  if (error.name === "RefusedError") {
    printError(`Refused (${error.code}): ${error.message}`);
    return [400, 401, 404, 413, 415].includes(error.status ?? 0) ? 2 : 1;
  }

  const isBug = error instanceof TypeError || error instanceof RangeError || error instanceof ReferenceError;
  printError(isBug ? String(error.stack) : error.message);
  return error.name === "CorruptLogError" ? 1 : 2;
}
