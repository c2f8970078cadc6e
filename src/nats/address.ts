import { isLoopback } from "../identity/loopback.js";

/** A broker's address, keyed by CLI flag. */
export interface NatsAddress {
  /** `nats://` or `tls://` URLs, separated by commas. One may hold `user:password@` or `token@`. */
  nats: string;
  /** Files: a `.creds` file, an nkey's seed, and PEM files for TLS. */
  natsCreds?: string;
  natsNkey?: string;
  natsCa?: string;
  natsCert?: string;
  natsKey?: string;
  /** Allows a server on another machine without TLS. */
  natsPlaintext?: boolean;
  /** The replica count of new stores. The default is 3 on a cluster and otherwise 1. */
  natsReplicas?: number;
  /** The operator's declaration that every server syncs a write before it acknowledges it. */
  natsAssumeDurable?: boolean;
}

/** The broker cannot be used. The message is for its operator, and contains no secret. */
export class NatsError extends Error {
  override name = "NatsError";
}

/** Returns `host:port` of each server, and the TLS and login options that apply to all. */
export function parseNatsAddress(address: NatsAddress) {
  const urls = address.nats.split(",").map(parseUrl);
  const { natsCa, natsCert, natsKey, natsPlaintext } = address;
  if ((natsCert === undefined) !== (natsKey === undefined)) {
    throw new NatsError("Give --nats-cert and --nats-key together.");
  }

  const tls = urls.some(({ protocol }) => protocol === "tls:") || natsCa !== undefined || natsCert !== undefined;
  const remote = urls.find(({ hostname }) => !isLoopback(hostname));
  if (remote && !tls && !natsPlaintext) {
    throw new NatsError(
      `${remote.hostname} is not a loopback address, so it needs TLS: write tls://${remote.host}. ` +
        "On an isolated network, --nats-plaintext disables this check.",
    );
  }

  const servers = urls.map(({ hostname, port }) => `${hostname}:${port || 4222}`);
  const loginUrl = urls.find(({ username }) => username !== "");
  return { servers, local: !remote, tls, login: loginUrl && parseLogin(loginUrl) };
}

function parseUrl(text: string): URL {
  const url = URL.parse(text.includes("://") ? text.trim() : `nats://${text.trim()}`);
  if (url?.hostname && ["nats:", "tls:"].includes(url.protocol)) return url;
  throw new NatsError("--nats must be URLs such as nats://127.0.0.1:4222 or tls://host:4222, separated by commas.");
}

function parseLogin(url: URL) {
  try {
    const [user, pass] = [decodeURIComponent(url.username), decodeURIComponent(url.password)];
    return pass === "" ? { token: user } : { user, pass };
  } catch {
    throw new NatsError("The user or password in --nats has an unescaped %. Write it as %25.");
  }
}
