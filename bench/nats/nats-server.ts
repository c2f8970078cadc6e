import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const TOOLS = fileURLToPath(new URL(".tools", import.meta.resolve("holdpoint/package.json")));
/** A Debian suite whose nats-server is used in place of any on PATH, such as `testing` for the newest. */
const SUITE = process.env.NATS_SERVER_SUITE || undefined;
const FETCHED_PATH = join(TOOLS, SUITE ? `nats-server-${SUITE}` : "nats-server");
/** Debian suites whose own nats-server is too old, with one whose build runs on them. */
const NEWER_SUITE: Record<string, string> = { bookworm: "trixie" };

/**
 * A nats-server of 2.10 or later, for tests and benchmarks: the one that NATS_SERVER names, one on PATH,
 * or one that is fetched into .tools. It installs nothing, and throws if none is available.
 */
export function resolveNatsServer(): string {
  const configured = process.env.NATS_SERVER;
  if (configured && !isSupportedVersion(configured))
    throw new Error(`NATS_SERVER names ${configured}, which is no nats-server 2.10 or later.`);

  const installed = configured || (SUITE ? [FETCHED_PATH] : ["nats-server", FETCHED_PATH]).find(isSupportedVersion);
  if (installed) return installed;

  mkdirSync(TOOLS, { recursive: true });
  const failures: string[] = [];
  const fetchers = { apt: fetchFromApt, ...(!SUITE && { "conda-forge": fetchFromCondaForge }) };

  for (const [source, fetch] of Object.entries(fetchers)) {
    const directory = mkdtempSync(join(TOOLS, "fetch-"));
    try {
      const program = fetch(directory);
      if (!isSupportedVersion(program)) throw new Error("its nats-server is older than 2.10");
      renameSync(program, FETCHED_PATH);
      return FETCHED_PATH;
    } catch (error) {
      failures.push(`  ${source}: ${(error as Error).message.trim().split("\n").at(-1)}`);
    } finally {
      rmSync(directory, { recursive: true, force: true });
    }
  }

  const advice = "Put nats-server 2.10 or later on PATH, or name it in NATS_SERVER. None could be fetched:";
  throw new Error([advice, ...failures].join("\n"));
}

function isSupportedVersion(program: string): boolean {
  const [, major, minor] =
    /v(\d+)\.(\d+)/.exec(spawnSync(program, ["--version"], { encoding: "utf8" }).stdout ?? "") ?? [];
  return Number(major) * 1000 + Number(minor) >= 2010;
}

/** From this system's own mirror, through package lists of its own, so that the system's are left alone. */
function fetchFromApt(directory: string): string {
  const release = /^VERSION_CODENAME=(\w+)/m.exec(readFileSync("/etc/os-release", "utf8"))?.[1] ?? "";
  const format = ["--no-release-info", "--format", "$(RELEASE) $(REPO_URI) $(COMPONENT)"];
  const targets = runProgram(directory, "apt-get", "indextargets", ...format).split("\n");

  const releaseTargets = new Set(targets.filter((target) => target.startsWith(`${release} `)));
  const lines = [...releaseTargets].map((target) =>
    target.replace(/^\S+ (\S+)/, `deb $1 ${SUITE ?? NEWER_SUITE[release] ?? release}`),
  );
  writeFileSync(join(directory, "sources.list"), `${lines.join("\n")}\n`);
  mkdirSync(join(directory, "lists", "partial"), { recursive: true });

  const settings = [
    `Dir::Etc::SourceList=${directory}/sources.list`,
    "Dir::Etc::SourceParts=-",
    `Dir::State::Lists=${directory}/lists`,
    `Dir::Cache=${directory}`,
  ].flatMap((setting) => ["-o", setting]);
  runProgram(directory, "apt-get", ...settings, "update");
  runProgram(directory, "apt-get", ...settings, "download", "nats-server");

  runProgram(directory, "dpkg", "-x", readdirSync(directory).find((name) => name.endsWith(".deb")) as string, "root");
  return join(directory, "root/usr/sbin/nats-server");
}

function fetchFromCondaForge(directory: string): string {
  runProgram(
    directory,
    "micromamba",
    "create",
    "-y",
    "-p",
    join(directory, "env"),
    "--override-channels",
    "-c",
    "conda-forge",
    "nats-server",
  );
  return join(directory, "env/bin/nats-server");
}

function runProgram(cwd: string, command: string, ...args: string[]): string {
  return execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe", timeout: 180_000 });
}
