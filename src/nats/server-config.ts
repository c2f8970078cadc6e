import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { nkeys } from "@nats-io/transport-node";
import { readSeed } from "./connection.js";
import { JSZ_SUBJECT } from "./durability-monitor.js";
import { deriveMonitorSeed } from "./monitor-key.js";
import { BUCKETS } from "./store-configs.js";
import { SUBJECTS } from "./subjects.js";

const TEMPLATE_DIRECTORY = new URL("deploy/nats/", import.meta.resolve("holdpoint/package.json"));
const INBOX = `${SUBJECTS.inbox}.>`;
const ROLES = {
  node: "$NODE",
  adapters: "$ADAPTERS",
  watcher: "$WATCHER",
  admin: formatRole(["$JS.API.STREAM.INFO.*", "$JS.API.STREAM.UPDATE.*"], INBOX),
};
/** The subjects that the roles.conf of release 0.1.0 lacks, each with the one that it follows. */
const ADDED_PERMISSIONS = [
  { role: "NODE", after: `$KV.${BUCKETS.tokens}.*`, subject: `$KV.${BUCKETS.sessions}.*` },
  { role: "WATCHER", after: SUBJECTS.events("*"), subject: SUBJECTS.recorded("*") },
];

/** The path of a user's nkey seed. A source's own adapter is the user `adapter-SOURCE`. */
export function getKeyPath(directory: string, user: string): string {
  return join(directory, "keys", `${user}.nk`);
}

/**
 * Writes the servers' configuration and a key for each user. It keeps existing keys and edits outside users.conf,
 * so it can be run again after an upgrade or when `sources` changes.
 */
export function writeServerConfig(directory: string, sources: readonly string[]): void {
  mkdirSync(join(directory, "keys"), { recursive: true, mode: 0o700 });
  for (const name of ["single.conf", "cluster.conf", "roles.conf"]) {
    if (!existsSync(join(directory, name))) copyFileSync(new URL(name, TEMPLATE_DIRECTORY), join(directory, name));
  }
  addMissingPermissions(join(directory, "roles.conf"));

  const roles = new Map(Object.entries(ROLES));
  for (const id of sources) roles.set(`adapter-${id}`, formatRole([SUBJECTS.reports(id)], SUBJECTS.orders(id)));
  const users = [...roles].flatMap(([user, role]) => [
    `    # ${user}`,
    `    { nkey: ${loadOrCreatePublicKey(getKeyPath(directory, user))}, permissions: ${role} }`,
  ]);
  const monitorKey = nkeys.fromSeed(deriveMonitorSeed(readSeed(getKeyPath(directory, "node")))).getPublicKey();

  const lines = [
    "# Written by `holdpoint nats init`. It holds no secrets: those are in keys/, which no server needs.",
    "include roles.conf",
    "",
    "# These users are in the default account. A server stores streams under their account's name.",
    ...["authorization {", "  users: [", ...users, "  ]", "}"],
    "",
    "# A node reads each server's sync_interval as this user, whose key it derives from its own.",
    'accounts { "$SYS": { users: [',
    `  { nkey: ${monitorKey}, permissions: ${formatRole([JSZ_SUBJECT], INBOX)} }`,
    "] } }",
  ];
  writeFileSync(join(directory, "users.conf"), `${lines.join("\n")}\n`);
}

function formatRole(publish: string[], subscribe: string): string {
  return `{ publish: ${JSON.stringify(publish)}, subscribe: ["${subscribe}"] }`;
}

/** A role from which the operator has removed the earlier subject does not gain the new one. */
function addMissingPermissions(path: string): void {
  const original = readFileSync(path, "utf8");
  let text = original;

  for (const { role, after, subject } of ADDED_PERMISSIONS) {
    if (text.includes(`"${subject}"`)) continue;
    const pattern = new RegExp(`^${role}\\b.*?${RegExp.escape(`"${after}"`)}`, "ms");
    text = text.replace(pattern, (prefix) => `${prefix}, "${subject}"`);
  }
  if (text !== original) writeFileSync(path, text);
}

function loadOrCreatePublicKey(path: string): string {
  if (!existsSync(path)) writeFileSync(path, `${Buffer.from(nkeys.createUser().getSeed())}\n`, { mode: 0o600 });
  return nkeys.fromSeed(readSeed(path)).getPublicKey();
}
