import { type Command, InvalidArgumentError, Option } from "commander";
import { DEFAULT_URL } from "../client/operator-client.js";

export const CELL_ARGUMENT = ["[cell]", "a cell file; the demo cell if none is named"] as const;

export const createDataOption = () =>
  new Option("--data <dir>", "the data directory").env("HOLDPOINT_DATA").default(".holdpoint");
export const createJsonOption = () => new Option("--json", "print JSON");
export const createUrlOption = () =>
  new Option("--url <url>", "the server's address").env("HOLDPOINT_URL").default(DEFAULT_URL);
export const createSourceOption = (help = "the source; optional when there is only one") =>
  new Option("--source <id>", help);
export const createPaceOption = () =>
  new Option("--pace <n|max>", "simulated seconds per second, or max to run unpaced").default(1).argParser(parsePace);

/** Adds `--nats` and its authentication flags, which parse to a `NatsAddress`. */
export function addNatsOptions(command: Command, help: string): Command {
  const flags = [
    ["--nats <urls>", `${help}; several URLs are separated by commas`],
    ["--nats-nkey <file>", "sign in with this nkey seed"],
    ["--nats-creds <file>", "sign in with this credentials file"],
    ["--nats-ca <file>", "trust this PEM certificate authority"],
    ["--nats-cert <file>", "show the server this PEM certificate"],
    ["--nats-key <file>", "that certificate's PEM key"],
    ["--nats-plaintext", "allow a server on another machine without TLS"],
  ] as const;

  for (const [flag, description] of flags) {
    const option = new Option(flag, description).helpGroup("NATS:");
    const variable = `HOLDPOINT_${option.name().toUpperCase().replace("-", "_")}`;
    command.addOption(option.required ? option.env(variable) : option);
  }
  return command;
}

export function addRequiredNatsOptions(command: Command): Command {
  const { options } = addNatsOptions(command, "the broker");
  options.find((option) => option.name() === "nats")?.makeOptionMandatory();
  return command;
}

/** Adds the flags that parse to a `LogLocation`. `--data` overrides HOLDPOINT_NATS, and conflicts with `--nats`. */
export function addStoreOptions(command: Command, natsHelp: string): Command {
  command.hook("preAction", () => {
    if (command.getOptionValueSource("data") !== "cli") return;
    if (command.getOptionValueSource("nats") === "cli") command.error("error: give --data or --nats, not both");
    command.setOptionValue("nats", undefined);
  });
  return addNatsOptions(command.addOption(createDataOption()), natsHelp);
}

export const createReplicasOption = () =>
  new Option("--nats-replicas <n>", "copies of each store, when it is first made (default: 3 on a cluster, else 1)")
    .env("HOLDPOINT_NATS_REPLICAS")
    .argParser(createIntegerParser(1, 5))
    .helpGroup("NATS:");

export const createDurableOption = () =>
  new Option(
    "--nats-assume-durable",
    "declare that every server has sync_interval: always, and do not confirm it",
  ).helpGroup("NATS:");

export function parseNumber(text: string): number {
  if (isDecimal(text)) return Number(text);
  throw new InvalidArgumentError("It must be a number, with a point for decimals.");
}

export function createIntegerParser(min: number, max: number) {
  return (text: string): number => {
    if (/^-?\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

function isDecimal(text: string): boolean {
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text));
}

/** The parser of a repeatable flag. */
export function appendValue(value: string, previous: string[] = []): string[] {
  return [...previous, value];
}

function parsePace(text: string): number | "max" {
  if (text === "max") return text;
  if (isDecimal(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("It must be a number above 0, or max.");
}

/** Parses as many comma-separated numbers as `example` has. */
export function createVectorParser(example: string) {
  const count = example.split(",").length;

  return (text: string): number[] => {
    const parts = text.split(",");
    if (parts.length === count) return parts.map((part) => parseNumber(part.trim()));
    throw new InvalidArgumentError(`It must be ${count} numbers with commas between, such as ${example}.`);
  };
}
