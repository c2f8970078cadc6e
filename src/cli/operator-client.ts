import type { Command } from "commander";
import { UsageError } from "../app/usage-error.js";
import { OperatorClient } from "../client/operator-client.js";
import { fetchJson } from "./fetch-json.js";
import { createJsonOption, createSourceOption, createUrlOption } from "./options.js";

export interface OperatorOptions {
  url: string;
  json?: boolean;
  source?: string;
}

export function addOperatorOptions(command: Command): Command {
  return command.addOption(createUrlOption()).addOption(createJsonOption());
}

/** For an operator command that takes `--source`. */
export function addSourceOptions(command: Command, sourceHelp?: string): Command {
  return addOperatorOptions(command).addOption(createSourceOption(sourceHelp));
}

/** Reads the token from the environment, because arguments are visible in the process list. */
export function createOperatorClient({ url }: OperatorOptions): OperatorClient {
  const token = process.env.HOLDPOINT_TOKEN?.trim();
  if (!token) throw new UsageError("Set HOLDPOINT_TOKEN to your token. `holdpoint token add person:NAME` makes one.");
  return new OperatorClient({ url, token, fetchJson });
}
