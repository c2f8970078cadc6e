import { type Command, Option } from "commander";
import type { LogLocation } from "../../app/log-reader.js";
import { UsageError } from "../../app/usage-error.js";
import { TokenFolder } from "../../identity/token-folder.js";
import { addToken, identityOf, revokeTokens, type TokenStore } from "../../identity/tokens.js";
import { addStoreOptions, createJsonOption, createReplicasOption } from "../options.js";
import { formatTable, printLines, printResult } from "../terminal/output.js";

type TokenOptions = LogLocation & { json?: boolean; role?: "approver" | "viewer" };

export function defineCommand(command: Command) {
  const addSubcommand = (name: string, summary: string) =>
    addStoreOptions(
      command.command(name).description(summary),
      "use the tokens on NATS, not the data directory",
    ).addOption(createReplicasOption());
  const idArgument = ["<id>", "person:NAME, agent:NAME or script:NAME"] as const;

  addSubcommand("add", "make a token and print it, once")
    .argument(...idArgument)
    .addOption(new Option("--role <role>", "a person's role (default: approver)").choices(["approver", "viewer"]))
    .action(printNewToken);
  addSubcommand("list", "list who has tokens").addOption(createJsonOption()).action(listTokens);
  addSubcommand("revoke", "revoke every token of an id")
    .argument(...idArgument)
    .action(revokeIdentity);
}

async function printNewToken(id: string, options: TokenOptions) {
  const identity = identityOf(id, options.role);
  printLines(await withTokenStore(options, (store) => addToken(store, identity)));
}

async function listTokens(options: TokenOptions) {
  const entries = await withTokenStore(options, (store) => store.entries());
  const tokens = entries
    .map(([, record]) => record)
    .filter(({ pass }) => !pass)
    .sort((a, b) => a.created_at.localeCompare(b.created_at));

  printResult(options, { tokens }, () => {
    const rows = tokens.map(({ id, role, created_at }) => [id, role, created_at]);
    return rows.length > 0 ? formatTable([["ID", "ROLE", "CREATED"], ...rows]) : ["There are no tokens."];
  });
}

async function revokeIdentity(id: string, options: TokenOptions) {
  const count = await withTokenStore(options, (store) => revokeTokens(store, id));
  if (count === 0) throw new UsageError(`${id} has no token.`);
  printLines(`Revoked ${count === 1 ? "the token" : `${count} tokens`} of ${id}.`);
}

async function withTokenStore<Result>(options: TokenOptions, use: (store: TokenStore) => Promise<Result>) {
  const { data, nats } = options;
  if (nats === undefined) return use(new TokenFolder(data));
  return (await import("../../app/broker.js")).withTokenTable({ ...options, nats }, use);
}
